"""Kernel values.

functions.py   the kernel functions
matrix.py      matrices of their values, computed on demand or stored
tiles.py       the compiled loops behind those
precisions.py  one table's matrix in single and double precision
"""
