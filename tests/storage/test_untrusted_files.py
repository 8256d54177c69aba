"""Altered model files, with a right checksum, for every estimator."""

import copy
import json
import random
import warnings
from typing import Literal

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
import scipy.sparse
from numba.core.registry import CPUDispatcher
from sklearn.base import clone, is_classifier

import surefit
from surefit import InputError, ModelFileError
from surefit.runtime.kernel import Array
from surefit.storage.annotations import check_for
from surefit.storage.model_file import FORMAT_VERSION, checksum
from tests.estimators.examples import EXAMPLES
from tests.support import wavy

N_ALTERATIONS = 60
ODD_VALUES = [
    -1,
    0,
    1,
    2,
    7,
    2**31,
    2**70,
    0.5,
    None,
    True,
    "x",
    [],
    {"kind": "tuple", "items": []},
]


def parts_of(path):
    arrays = safetensors.numpy.load_file(path)
    return json.loads(arrays.pop("manifest").tobytes()), arrays


def write(path, manifest, arrays):
    arrays = {key: np.array(array, order="C") for key, array in arrays.items()}
    arrays["manifest"] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
    metadata = {"surefit_format": str(FORMAT_VERSION), "sha256": checksum(arrays)}
    safetensors.numpy.save_file(arrays, path, metadata)


def slots(node):
    """Each (container, key) of a manifest, with a few from each long list."""
    keys = list(node) if isinstance(node, dict) else range(min(len(node), 8))
    for key in keys:
        if key not in ("kind", "class", "key"):
            yield node, key
            if isinstance(node[key], dict | list) and key not in ("leaderboard_", "parameters"):
                yield from slots(node[key])


def alter_manifest(manifest, generator):
    every = list(slots(manifest))
    node, key = generator.choice(every)
    how = generator.random()
    if isinstance(node[key], list) and node[key] and how < 0.6:
        node[key] = node[key][1:] if how < 0.3 else node[key] + node[key][-1:]
    elif type(node[key]) is int and how < 0.7:
        node[key] += generator.choice([-1, 1, 1000])
    elif how < 0.8:
        node[key] = generator.choice(ODD_VALUES)
    else:
        other, other_key = generator.choice(every)
        node[key] = copy.deepcopy(other[other_key])


def altered_array(array, generator):
    how = generator.randrange(8)
    if how < 4 and array.size:
        array, highest = (
            array.copy(),
            np.iinfo(array.dtype).max if array.dtype.kind in "iu" else 1e30,
        )
        for _ in range(generator.choice([1, 1, 20])):
            value = [highest, -1, 0, array.max().item() + 1][how]
            array.flat[generator.randrange(array.size)] = np.array(value).astype(array.dtype)
        return array
    if how < 7 and array.ndim:
        axis = generator.randrange(array.ndim)
        size = array.shape[axis]
        return array.take(
            range(generator.choice([0, size - 1, size + 1]) if size else 0), axis, mode="clip"
        )
    return generator.choice(
        [array.astype(np.int32), array.astype(np.float32), array[None], array.T]
    )


def training_table(form, loans):
    if form == "sparse":
        X, signal = wavy(150)
        return scipy.sparse.csr_array(np.maximum(X, 0)), signal
    return loans.drop("loan_id", "default", "rate")[:300], loans["rate"][:300].to_numpy() - 4


@pytest.fixture
def kernel_faults(monkeypatch):
    """Under bounds checking a kernel raises, where it would otherwise read outside an array.

    The loader would pass that off as a refusal, so it is recorded here.
    """
    faults, call = [], CPUDispatcher.__call__

    def watched(kernel, *arguments, **keywords):
        try:
            return call(kernel, *arguments, **keywords)
        except IndexError:
            faults.append(kernel.__name__)
            raise

    monkeypatch.setattr(CPUDispatcher, "__call__", watched, raising=False)
    return faults


@pytest.mark.kernels
@pytest.mark.parametrize("form", ["frame", "sparse"])
@pytest.mark.parametrize("model", EXAMPLES, ids=lambda each: type(each).__name__)
def test_an_altered_file_is_refused_or_predicts(model, form, loans, tmp_path, kernel_faults):
    warnings.simplefilter("ignore")
    X, amounts = training_table(form, loans)
    y = (
        np.digitize(amounts, [-0.5, 0.5] if form == "frame" else [0])
        if is_classifier(model)
        else amounts
    )
    surefit.save(clone(model).fit(X, y), path := tmp_path / "model")
    sound_manifest, sound_arrays = parts_of(path)
    generator, n_refused = random.Random(0), 0
    for attempt in range(N_ALTERATIONS):
        manifest, arrays = copy.deepcopy(sound_manifest), dict(sound_arrays)
        if attempt % 2:
            alter_manifest(manifest, generator)
        else:
            key = generator.choice(sorted(arrays))
            arrays[key] = altered_array(arrays[key], generator)
        write(path, manifest, arrays)
        try:
            loaded = surefit.load(path)
            assert len(loaded.predict(X)) == len(y)
        # A file may soundly describe a model of other columns, which these rows then lack.
        except InputError:
            n_refused += 1
        assert not kernel_faults, attempt
    assert 0 < n_refused < N_ALTERATIONS


@pytest.fixture
def saved(loans, tmp_path):
    model = surefit.GradientBoostingClassifier(5).fit(loans[["income", "branch"]], loans["grade"])
    surefit.save(model, tmp_path / "model")
    return tmp_path / "model"


def columns(fitted):
    return fitted["schema_"]["fields"]["columns"]["items"]["fields"]


@pytest.mark.parametrize(
    "alter",
    [
        lambda fitted: [values.pop(0) for values in columns(fitted).values()],
        lambda fitted: [values.pop(1) for values in columns(fitted).values()],
        lambda fitted: columns(fitted)["levels"][1]["items"].append("one more"),
        lambda fitted: columns(fitted)["levels"][1]["items"].append("b1"),
        lambda fitted: columns(fitted).update(kind=["date", "category"]),
        lambda fitted: columns(fitted).update(kind=["number", "odd"]),
        lambda fitted: columns(fitted).update(kind=["number"]),
        lambda fitted: columns(fitted).update(name=["income", 5]),
        lambda fitted: columns(fitted).update(name="ab"),
        lambda fitted: columns(fitted).update(is_used=[True, False]),
        lambda fitted: columns(fitted).pop("kind"),
        lambda fitted: fitted["classes_"].update(items=["A", "B"], shape=[2]),
        lambda fitted: fitted.update(model_=fitted["schema_"]),
        lambda fitted: fitted.pop("classes_"),
    ],
)
def test_a_schema_or_classes_that_do_not_fit_the_model_are_refused_on_loading(saved, alter):
    manifest, arrays = parts_of(saved)
    alter(manifest["fitted"])
    write(saved, manifest, arrays)
    with pytest.raises(ModelFileError):
        surefit.load(saved)


@pytest.mark.parametrize(
    ("annotation", "good", "bad"),
    [
        (int, 3, 2**63),
        (float, 3, "3"),
        (Array | None, np.zeros(2), [0.0]),
        (tuple[int, ...], (1, 2), (1, None)),
        (tuple[float, float], (1.0, 2.0), (1.0,)),
        (dict[str, list[str]], {"a": ["b"]}, {"a": [1]}),
        (Literal[1, "auto"], 1, True),
        (Literal[1, "auto"], "auto", np.ones(2)),
        (pl.DataFrame, pl.DataFrame(), {}),
    ],
)
def test_values_are_checked_against_annotations(annotation, good, bad):
    fits = check_for(annotation)
    assert fits(good)
    assert not fits(bad)
