"""The exact solver.

paths.py        every problem of a table, along a path of C, and the proofs that they are solved
small_duels.py  many small problems at once
precision.py    one problem, in single precision where that is enough
hard_margin.py  one whose C is infinite
solver.py       working sets and shrinking
smo.py          its compiled steps
face.py         its Newton steps, for ill-conditioned problems
row_cache.py    rows of the matrix, kept within a fixed memory
"""
