import datetime
import json

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from sklearn.tree import DecisionTreeRegressor

import surefit
from surefit import ModelFileError
from surefit.learners.boosting.splits import FEATURE
from surefit.learners.boosting.trees import BoostedModel
from surefit.storage.model_file import checksum
from tests.support import wavy


@pytest.fixture
def path(tmp_path):
    surefit.save(surefit.GradientBoostingRegressor(5).fit(*wavy(100)), tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, change):
    """Alter a file's arrays or metadata, and give it a right checksum again."""
    arrays = {key: array.copy() for key, array in safetensors.numpy.load_file(path).items()}
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata()
    change(arrays, metadata)
    safetensors.numpy.save_file(arrays, path, metadata | {"sha256": checksum(arrays)})


@pytest.mark.parametrize(
    "labels",
    [
        np.array([True, False]),
        np.array([-1, 2**60]),
        np.array(["é", "<b>"]),
        np.array(["a", "b"], object),
        np.array([0.5, 1.0], np.float32),
        np.array(["2020-01-01", "2021-01-01"], "M8[D]"),
        np.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]),
    ],
)
def test_labels_come_back_as_given(labels, tmp_path):
    X = np.arange(20.0)[:, None]
    surefit.save(surefit.LogisticRegression().fit(X, labels.repeat(10)), tmp_path / "model")
    predicted = surefit.load(tmp_path / "model").predict(X[[0, -1]])
    assert (predicted.dtype, predicted.tolist()) == (labels.dtype, labels.tolist())


@pytest.mark.parametrize(
    ("foreign", "name"),
    [(DecisionTreeRegressor(), "sklearn.*DecisionTreeRegressor"), (wavy, "wavy")],
)
def test_code_is_refused_by_name_and_the_earlier_file_stays(path, foreign, name):
    before = path.read_bytes()
    with pytest.raises(ModelFileError, match=f"monotonic_cst is .*{name}"):
        surefit.save(surefit.GradientBoostingRegressor(monotonic_cst=foreign), path)
    assert path.read_bytes() == before


def test_empty_fields_are_left_out_and_come_back(tmp_path):
    model = surefit.Ridge().fit({"size": [1.0, 2.0, 4.0], "town": ["a", "b", "a"]}, [1, 2, 3])
    surefit.save(model, path := tmp_path / "model")
    manifest = json.loads(safetensors.numpy.load_file(path)["manifest"].tobytes())
    assert manifest["fitted"]["schema_"]["fields"]["columns"]["items"]["fields"] == {
        "name": ["size", "town"],
        "kind": ["number", "category"],
        "levels": [{"kind": "tuple", "items": levels} for levels in ([], ["a", "b"])],
    }
    assert repr(surefit.load(path).schema_) == repr(model.schema_)


def test_saving_says_when_training_rows_are_held(path, monkeypatch):
    monkeypatch.setattr(BoostedModel, "n_training_rows_held", 12)
    with pytest.warns(UserWarning, match="holds 12 training rows"):
        surefit.save(surefit.load(path), path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-20], "cut short"),
        (lambda content: content[:-1] + b"!", "checksum"),
        (lambda content: b"a,b\n1,2\n", "not a surefit model"),
    ],
)
def test_a_damaged_file_is_refused(path, damage, message):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ModelFileError, match=message):
        surefit.load(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    rewrite(path, lambda _, metadata: metadata.update(surefit_format="99"))
    with pytest.raises(ModelFileError, match="Upgrade surefit"):
        surefit.load(path)


def test_an_index_out_of_range_is_refused_even_with_a_right_checksum(path):
    def point_outside(arrays, _):
        next(array for array in arrays.values() if array.dtype == np.uint32)[0, 0, FEATURE] = 10**6

    rewrite(path, point_outside)
    with pytest.raises(ModelFileError, match="out of range"):
        surefit.load(path)


def test_a_class_outside_the_list_is_refused(path):
    manifest = json.dumps({"kind": "stored", "class": "Popen", "fields": {"args": "true"}})
    rewrite(path, lambda arrays, _: arrays.update(manifest=np.frombuffer(manifest.encode(), "u1")))
    with pytest.raises(ModelFileError, match="Popen"):
        surefit.load(path)
