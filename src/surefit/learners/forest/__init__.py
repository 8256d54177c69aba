"""Random forests: large nodes are split on bins, small ones on the values themselves.

fit.py        from a dataset to a model, one tree to a thread; out-of-bag predictions
bag.py        the rows that a tree sees, and its order of each category's levels
growth.py     the nodes of one tree, from the root down
search.py     the best split of a node
draws.py      the features that it chooses from
sparse.py     the stored cells of those that are sparse
sums.py       the sums and costs of all thresholds of eight features at once
workspace.py  the arrays that those steps share
keys.py       values as integers that sort the same way
nodes.py      the layout of a node, and walking rows down the trees
model.py      the stored forest, and its votes
"""
