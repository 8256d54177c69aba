"""Dask workers as a place to run folds, and to keep the parts of a table. Needs surefit[cluster].

connection.py   reaching a scheduler, and checking its workers
jobs.py         whole pieces of work, one to a worker
host.py         the leader's side of a table in parts: who holds what, and what to do at a loss
holder.py       its dealings with one worker
keeper.py       that worker's side
line.py         a direct connection between the two
batches.py      a file as a table: read here, kept there
collections.py  Dask frames and arrays as tables to learn from
partitions.py   predicting for their partitions, and gathering them
"""
