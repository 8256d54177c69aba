"""A network's arithmetic, on tiles of up to 64 rows and strips of 64 units.

steps.py          a team of threads takes the steps of training, which are:
forward.py        a tile from the inputs to the scores
backward.py       the same tile from the loss back to the inputs
gradients.py      a block of weights' gradient, over all tiles
update.py         the optimiser's step

scaling.py        numbers brought to unit size
inputs.py         rows as numbers, knots, embeddings and sparse terms
activations.py    each activation and dropout, forward and back
normalisation.py  batch normalisation, forward and back

network.py        the parameters
workspace.py      the arrays that a batch passes through
products.py       products of blocks that skip zeros
blocks.py         blocks of 64 × 64 cells
"""
