"""Why a model predicts what it does, in terms of the user's own columns.

contributions.py  each row's score as a sum over columns; chooses among the next five
trees/            exact Shapley values of boosted trees, single trees and forests
linear.py         exact ones of a linear model
bayes.py          naive Bayes as a linear model
sampled.py        estimated ones of any model
composite.py      those of a model's parts, combined and made to add up
result.py         what they return
scales.py         contributions moved to another scale or total
reasons.py        the columns that push each row furthest one way
words.py          the words of a text that do
importance.py     how much worse the predictions get when a column is shuffled
dependence.py     the average prediction as one column varies
players.py        which column each feature comes from
mixing.py         rows that take some columns from other rows
budget.py         how many predictions a measurement can afford
"""
