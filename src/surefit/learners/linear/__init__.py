"""Linear and logistic regression, from sums over shards of rows.

`least_squares` and `logistic` choose among the `solvers` and the `paths` over penalties, which read
the rows through `terms`, in the units of `centring` and with the kernels of `tiles` and `products`.
`statistics` turns a fitted model into a summary and diagnostics.
"""
