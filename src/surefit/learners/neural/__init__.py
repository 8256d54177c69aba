"""The multi-layer perceptron.

fit.py           a whole fit with early stopping, and `partial_fit`
epochs.py        one epoch, and recovery from divergence
training.py      a network in training, and the threads that it is worth
plan.py          what the settings come to on one table: layers, batches and rates
objective.py     the loss, and the scale of the target
view.py          the scales and knots that suit a table's columns
encoder.py       features as scaled numbers and sparse terms
architecture.py  the layers, and where each parameter lies in one flat array
initial.py       the parameters that training starts from
model.py         the stored network
prediction.py    its scores for new rows
summary.py       its layers as a table
kernels/         the compiled arithmetic, which imports none of these
"""
