"""Growing a single tree.

cells.py      every column sorted once
growth.py     visiting the nodes
search.py     the best split of a node; thresholds
levels.py     splits of a category
sweep.py      the gain of every place at which a sequence of rows can be cut
division.py   dividing a node's rows among its children
workspace.py  the arrays that those steps share
heap.py       a priority queue, of nodes or of levels
"""
