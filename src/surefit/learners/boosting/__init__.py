"""Gradient-boosted trees on binned features.

fit.py         the rounds of boosting, early stopping and the final model
plan.py        the settings, with their defaults resolved
validation.py  the loss on held-out rows, for early stopping
objective.py   the loss, the scale of the target and monotone constraints
growth.py      the order of steps that grow a tree, shared out among a team of threads
leader.py      the same order, as questions to the parts of a large table
lookahead.py   fewer questions, by guessing the splits to come
part.py        the parts' answers
shard.py       steps on a shard of rows: derivatives, partitioning, leaf sums
tile.py        the step on a tile of features, made of the next three
histograms.py  gradient sums by bin
choice.py      the best split of a leaf
search.py      the best split of one feature
leaves.py      leaf values from exact sums
workspace.py   the arrays that those steps share
trees.py       the stored trees, and the model
splits.py      the layout of a split, and prediction by replaying splits
lone_row.py    prediction for one row
"""
