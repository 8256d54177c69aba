"""Machines with a kernel.

fit.py       chooses the mode, and C and gamma by cross-validation
training.py  prepares one set of rows, has its problems solved, and assembles the models
low_rank.py  the approximate mode: a linear machine on the kernel values of a few rows
model.py     what is learned
"""
