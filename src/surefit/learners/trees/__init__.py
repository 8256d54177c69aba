"""Single trees that try every threshold: CART, ID3 and C4.5.

fit.py          from a dataset to a pruned tree; the reference tree
growing/        the compiled steps that grow one
pruning.py      cost-complexity, reduced error, description length, error estimates
model.py        the stored tree
descent.py      taking rows down it
rules.py        a tree as if-then rules, whose conditions wording.py puts into words
worked.py       a node's candidate splits, worked out
frequencies.py  what forests share with single trees
"""
