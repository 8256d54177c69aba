"""The report on a trained model."""

from typing import Any

from surefit.api.tables import open_if_large, open_table
from surefit.core.errors import InputError
from surefit.report.page import Report
from surefit.table.files.options import Purpose
from surefit.table.files.table import rows_at


def make_report(model: Any, data: Any = None, **reading: Any) -> Report:
    """The report on a model from `train`, `AutoClassifier` or `AutoRegressor`.

    It holds no row of the table, unless the training `data` is given again. The worst mistakes are
    then shown with their cells.
    """
    if not hasattr(model, "dossier_"):
        raise InputError(
            "A report needs a fitted AutoClassifier or AutoRegressor, as train returns."
        )
    if (cells := open_if_large(data, reading, Purpose())) is not None:
        places = [mistake.row for mistake in model.dossier_.diagnostics.mistakes]
        return Report(model, rows_at(cells.batches(), places))
    return Report(model, None if data is None else open_table(data, reading, Purpose()))
