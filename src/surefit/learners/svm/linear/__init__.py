"""Machines without a kernel.

fit.py         chooses one of the two solvers
problem.py     the objective that both of them minimise, and its duality gap
newton.py      Newton's method, whose linear system is in curvature.py
terms.py       the rows as that method reads them
coordinate.py  dual coordinate descent
"""
