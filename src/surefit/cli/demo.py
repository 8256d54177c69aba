"""surefit demo"""

from surefit.cli import console
from surefit.cli.options import AsJson, Out
from surefit.cli.startup import quick_imports
from surefit.cli.train import run_job


def demo(out: Out = None, as_json: AsJson = False) -> None:
    """Run the whole job on a real table that ships with scikit-learn."""
    with quick_imports():
        import polars as pl
        from sklearn.datasets import load_breast_cancer

    console.note("Data: Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian.")
    bundled = load_breast_cancer()
    table = pl.DataFrame(bundled.data, schema=bundled.feature_names.tolist())
    table = table.with_columns(diagnosis=pl.Series(bundled.target_names[bundled.target]))
    run_job(table, "diagnosis", {}, out, "demo", as_json=as_json)
