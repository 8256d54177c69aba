"""Support vector machines.

problem.py   the one dual problem that classification and regression both are
rows.py      rows as compiled code reads them; scaling.py standardises them
linear/      LinearSVC and LinearSVR
kernel/      SVC and SVR, from their settings to their model, by way of:
matrices/    kernel functions, and matrices of their values
exact/       the exact solver, which sees a kernel only as such a matrix
"""
