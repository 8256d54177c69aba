"""A network layer by layer, as text."""

from surefit.core import losses
from surefit.core.errors import counted
from surefit.core.text import table_lines
from surefit.learners.neural.model import NetworkModel

_LINKS = {losses.LOGISTIC: "sigmoid", losses.SOFTMAX: "softmax", losses.POISSON: "exponential"}


class Summary(str):
    """Text that shows as it is at a prompt and in a notebook, without quotes."""

    def __repr__(self) -> str:
        return str(self)


def summarise(model: NetworkModel) -> Summary:
    shape, encoder = model.architecture, model.encoder
    widths, counts = shape.widths, shape.layer_parameters
    parts = {
        "dense term": len(encoder.centres),
        "knot": shape.n_plain_inputs - len(encoder.centres),
        "embedded value": widths[0] - shape.n_plain_inputs,
        "sparse term": shape.n_sparse,
    }
    inputs = ", ".join(counted(number, noun) for noun, number in parts.items() if number)
    hidden = "batch norm, " * shape.normalises + shape.activation
    layers = [
        ("input", widths[0] + shape.n_sparse, inputs),
        *((f"hidden {number}", width, hidden) for number, width in enumerate(shape.hidden, 1)),
        ("output", shape.n_outputs, _LINKS.get(model.objective.kind, "linear")),
    ]
    rows = [("layer", "units", "parameters", "")]
    for (name, width, note), count in zip(layers, counts, strict=True):
        rows.append((name, f"{width:,}", f"{count:,}", note))
    rows.append(("total", "", f"{sum(counts):,}", ""))
    return Summary("\n".join(table_lines(rows, numeric=(1, 2))))
