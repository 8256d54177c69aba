"""Files given to a trained model, and what is written for them."""

import errno
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import surefit


@pytest.fixture
def train(command):
    def train(data, target, *options):
        if isinstance(data, pl.DataFrame):
            data.write_csv("train.csv")
            data = "train.csv"
        arguments = ("--target", target, "--out", "out", "--models", "linear", "--json")
        return command("train", data, *arguments, *options)

    return train


@pytest.fixture
def predict(command):
    """The printed predictions for some text, as a frame of text, and the messages."""

    def predict(text, *options):
        Path("new.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
        done = command("predict", "out", "new.txt", *options)
        return pl.read_csv(done.out.encode(), infer_schema=False) if done.out else None, done.err

    return predict


@pytest.fixture
def shops():
    """Synthetic, with sales that depend on every column."""
    generator, n_rows = np.random.default_rng(0), 200
    table = pl.DataFrame(
        {
            "store": generator.integers(1, 4, n_rows),
            "open": generator.random(n_rows) < 0.5,
            "town": generator.choice(["Köln", "Lyon"], n_rows),
            "area": generator.uniform(500, 3000, n_rows).round(1),
            "day": np.datetime64("2021-01-01") + generator.integers(0, 300, n_rows),
        }
    )
    effects = pl.col("store") ** 2 + 5 * pl.col("open") + 3 * (pl.col("town") == "Lyon")
    return table.with_columns(sales=effects + pl.col("area") / 100 + pl.col("day").dt.month())


def test_one_message_a_line(train, predict):
    rows = [f"spam\twin {n} prizes right now\nham\tsee you there at {n}\n" for n in range(30)]
    Path("messages.tsv").write_text("".join(rows))
    assert train("messages.tsv", "column_1").code == 0
    predicted, _ = predict('win prizes now\n"see you there, at six\nsee you\n')
    assert predicted["prediction"].to_list() == ["spam", "ham", "ham"]


def test_other_spellings_score_as_the_trained_ones(train, predict, shops):
    shops.write_parquet("shops.parquet")
    assert train("shops.parquet", "SALES", "--kind", "store=category").code == 0
    expected, _ = predict("store,open,town,area,day\n2,true,Köln,1234.5,2021-04-03\n")
    for text in [
        "store,open,town,area,day\n2.0,TRUE,KÖLN ,1.2345e3,3 Apr 2021\n",
        "Day ;AREA;town;open;store;extra\n03.04.2021;1.234,5;köln;1;2,0;x\n".encode("cp1252"),
        'Shops\n\nstore,open,town,area,day,sales\n02,yes,Köln,"1,234.5",2021-04-03,oops\n',
        '{"store": 2.0, "open": true, "town": "Köln", "area": 1234.5, "day": "2021-04-03"}\n',
    ]:
        predicted, messages = predict(text)
        assert predicted.equals(expected), text
        assert "level" not in messages


def test_one_row_scores_as_in_its_batch(train, predict, shops):
    german = shops.with_columns(
        pl.col("area").map_elements(lambda a: f"{a:_.0f}".replace("_", "."), pl.String),
        pl.col("day").dt.strftime("%d/%m/%Y"),
    )
    german.write_csv("german.csv", separator=";", decimal_comma=True)
    assert train("german.csv", "sales").code == 0
    header, *lines = Path("german.csv").read_text().splitlines(keepends=True)
    batch = predict("".join([header, *lines]))[0]["prediction"].cast(float)
    np.testing.assert_allclose(batch, shops["sales"], atol=2)
    for row in range(6):
        alone = predict(header.replace(";sales", "") + lines[row].rpartition(";")[0])[0]
        assert float(alone.item()) == pytest.approx(batch[row])
    refused = predict(header + "1;true;Lyon;900;04/25/2021;1\n")[1]
    assert "order dmy, but line 2 has '04/25/2021'" in refused


def test_codes_and_stray_words_are_missing_again_and_new_words_are_refused(train, predict, shops):
    area = shops["area"].cast(pl.String).scatter([0, 1, 2], ["-999", "-999", "unknown"])
    assert train(shops.select(area, "sales"), "sales").code == 0
    predicted, messages = predict("area,n\n-999,1\nunknown,1\n,1\n")
    assert predicted["prediction"].n_unique() == 1
    assert "as missing in" in messages
    from_frame = surefit.load("out/model.surefit").predict(pl.DataFrame({"area": [-999.0]}))
    assert from_frame[0] == pytest.approx(float(predicted[0, 0]))
    assert "line 4 has 'big'" in predict("area,n\n900,1\n\nbig,1\n")[1]
    assert predict("area,n\nbig,1\n", "--missing", "big")[0][0, 0] == predicted[0, 0]


def test_rows_are_named_by_their_line_after_others_are_left_out(train, command):
    text = "Title\nx,w,y\n1,1,\n\n2,1,2.5\n3,1,\n4,{},3.5\n{},1,7.5\n6,1,9.5\n"
    Path("t.csv").write_text(text.format(-1, 5))
    assert "The weight in line 7 is -1.0" in train("t.csv", "y", "--weight", "w").err
    Path("t.csv").write_text(text.format(1, "inf"))
    assert "'x' holds infinity in line 8" in train("t.csv", "y").err
    assert train("t.csv", "y", "--missing", "inf").code == 0
    assert "'x' holds infinity in line 8" not in command("evaluate", "out", "t.csv").err
    Path("t.csv").write_text(text.format(1, "-inf"))
    assert "'x' holds infinity in line 8" in command("evaluate", "out", "t.csv").err


def test_dropped_and_group_columns_are_neither_parsed_nor_needed(train, predict, shops):
    table = shops.select("area", "store", "sales", seen=pl.lit("03/04/2021"))
    assert "--dates" in train(table, "sales").err
    assert train(table, "sales", "--drop", "seen", "--group", "store").code == 0
    alone = predict("area\n900\n")[0]
    together = predict("area,store,seen\n900,new one,01/02/2021\n")[0]
    assert together.rows() == [("new one", alone.item())]


def test_a_file_without_a_header_may_lack_its_target(train, predict, shops):
    shops.select("sales", "town", "area").write_csv("bare.csv", include_header=False)
    assert train("bare.csv", "column_1").code == 0
    assert predict("Lyon,900\n")[0].equals(predict("12.5,Lyon,900\n")[0])
    assert predict("Lyon,\n")[0].equals(predict(",Lyon,\n")[0])
    assert "needs the 3 of the training file" in predict("1,Lyon,900,5\n")[1]


def test_a_model_of_one_text_column_reads_a_file_of_one(train, predict):
    notes = [f"{'please stop' if n % 2 else 'thank you'} for order {n}" for n in range(60)]
    assert train(pl.DataFrame({"note": notes, "angry": ["no", "yes"] * 30}), "angry").code == 0
    predicted = predict('note\nplease stop now\nthank you, Ann\n"please, stop"\n')[0]
    assert predicted["prediction"].to_list() == ["yes", "no", "yes"]


@pytest.mark.parametrize(
    "labels", [("+1", "-1"), ("<=50K", ">50K"), ("01", "02"), ("0.50", "1.50")]
)
def test_labels_come_back_as_given(command, train, predict, labels):
    table = pl.DataFrame({"x": range(40), "y": np.repeat(labels, 20)})
    assert train(table, "y").code == 0
    predicted, messages = predict("x\n0\n39\n")
    assert tuple(predicted["prediction"]) == labels
    assert (set(predicted.columns[1:]), messages) == ({f"p_{label}" for label in labels}, "")
    assert command("evaluate", "out", "train.csv", "--json").json["metrics"]["accuracy"] > 0.9


def test_evaluate_reads_the_target_as_training_did(command, train):
    assert train(pl.DataFrame({"x": range(40), "y": ["No"] * 20 + ["Yes"] * 20}), "y").code == 0
    Path("new.csv").write_text("x,Y\n0,NO\n1,NA\n39,yes \n38,true\n")
    result = command("evaluate", "out", "new.csv", "--json").json
    assert (result["rows"], result["metrics"]["accuracy"]) == (3, 1)
    Path("new.csv").write_text("x,y\n0,\n1,maybe\n")
    assert "never saw, first in line 3" in command("evaluate", "out", "new.csv").err


def test_libsvm_stays_sparse_through_every_command(command, train, predict):
    lines = [f"{'+1' if n % 2 else '-1'} {1 + n % 2}:1 {50_000 - n}:0.5\n" for n in range(60)]
    Path("wide.svm").write_text("".join(lines))
    assert train("wide.svm", "label").json["positive"] == "+1"
    assert surefit.load("out/model.surefit").schema_.sparse_width == 50_000
    assert command("evaluate", "out", "wide.svm", "--json").json["metrics"]["accuracy"] == 1
    listed = command("inspect", "wide.svm", "--json").json["columns"]
    assert [(column["name"], column["mean"]) for column in listed[1:3]] == [("1", 0.5), ("2", 0.5)]
    predicted, messages = predict("0 2:1 60000:1\n1:1\n")
    assert predicted["prediction"].to_list() == ["+1", "-1"]
    assert "Ignored 1 feature" in messages
    assert len(predict("0\n")[0]) == 1


def test_text_that_would_run_as_a_formula_stays_text(command, train, predict):
    ids = [f"=cmd|{n}" for n in range(40)]
    assert train(pl.DataFrame({"id": ids, "x": range(40), "y": ["@a", "-b"] * 20}), "y").code == 0
    text = "id,x\n=1+1,0\n-5,1\n12345678901234567890,2\n"
    predicted, messages = predict(text)
    assert predicted["id"].to_list() == ["'=1+1", "-5", "12345678901234567890"]
    assert set(predicted["prediction"]) <= {"'@a", "'-b"}
    assert "before 4 cells" in messages
    exact = predict(text, "--verbatim")[0][:, :2]
    assert exact["id"][0] == "=1+1"
    readers = {"xlsx": pl.read_excel, "parquet": pl.read_parquet, "jsonl": pl.read_ndjson}
    for extension, read in readers.items():
        predict(text, "-o", f"result.{extension}")
        assert read(f"result.{extension}")[:, :2].equals(exact)


def test_a_full_disk_leaves_the_earlier_files_whole(command, train, shops, monkeypatch):
    train(shops, "sales")
    command("predict", "out", "train.csv", "-o", "out/result.csv")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}

    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    for done in (
        train(shops[:50], "sales"),
        command("predict", "out", "train.csv", "-o", "out/result.csv"),
    ):
        assert (done.code, "No space left" in done.err) == (2, True)
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_training_never_overwrites_its_input(train, shops):
    Path("out").mkdir()
    shops.write_csv("out/report.html")
    assert "also an input" in train("out/report.html", "sales").err


def test_standard_input(command, shops, monkeypatch):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(shops.write_csv().encode("utf-16")))
    )
    assert command("inspect", "-", "--json").json["rows"] == 200


def test_a_closed_pipe_ends_quietly(train, shops):
    train(shops, "sales")
    pl.concat([shops] * 100).write_csv("many.csv")
    arguments = [sys.executable, "-m", "surefit", "predict", "out", "many.csv"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"prediction\n"
        process.stdout.close()
        assert b"rror" not in process.stderr.read()


ROWS = np.arange(40)
NOISE = np.random.default_rng(0).normal(size=(40, 100))


@pytest.mark.parametrize(
    "columns",
    [
        {"x": ROWS, "y": ["a"] * 20 + ["b"] * 19 + ["c"]},
        {"x": ROWS, "none": [None] * 40, "same": [1] * 40, "y": ROWS + NOISE[:, 0]},
        {"x": (ROWS + 1) * 1e298, "y": ROWS + NOISE[:, 0]},
        {"x": ROWS, "y": (ROWS + NOISE[:, 0]) * 1e298},
        {f"x{at}": ROWS + NOISE[:, at] for at in range(100)} | {"y": ROWS * 1.5},
    ],
    ids=["a class of one row", "empty and constant", "huge x", "huge y", "more columns than rows"],
)
def test_degenerate_data_gets_a_model_that_beats_the_baseline(train, columns):
    result = train(pl.DataFrame(columns), "y").json
    assert result["winner"]["name"] != "Baseline"
    assert result["winner"]["score"] is not None


@pytest.mark.parametrize(
    ("target", "message"),
    [("name", "like an ID"), ("order_id", "like an ID"), ("day", "holds dates")],
)
def test_a_target_that_cannot_be_learned_is_refused(train, shops, target, message):
    table = shops.with_row_index("order_id").with_columns(name=pl.format("n{}", "order_id"))
    assert message in train(table, target).err


def test_every_raw_file_is_read_as_its_index_says_and_trains(command, train, real_data):
    for entry in json.loads((real_data / "raw" / "index.json").read_text()):
        path, expected = real_data / "raw" / entry["file"], entry["expected"]
        inspected = command("inspect", path, "--json").json
        assert (inspected["rows"], len(inspected["columns"])) == (entry["rows"], entry["columns"])
        by_name = {column["name"]: column for column in inspected["columns"]}
        frame = surefit.read_table(path)

        def name_of(key, by_name=by_name):
            return key if key in by_name else f"column_{int(key) + 1}" if key != "" else "column_2"

        sentinel = expected.get("sentinel", {})
        missing = {name_of(k): n for k, n in sentinel.get("counts", expected["missing"]).items()}
        assert {name: c["missing"] for name, c in by_name.items() if c["missing"]} == missing
        for key, mean in sentinel.get("mean_without", expected["mean"]).items():
            assert by_name[name_of(key)]["mean"] == pytest.approx(mean)
        texts = {name_of(key) for key in expected.get("text_columns", ())}
        dates = expected.get("date_columns", {})
        for name, dtype in frame.schema.items():
            assert dtype.is_numeric() == (name not in texts and name not in dates), name
        for name, ends in dates.items():
            assert (by_name[name]["min"], by_name[name]["max"]) == (ends["min"], ends["max"])
        for kind in ("id", "constant"):
            assert all(by_name[n]["kind"] == kind for n in expected.get(f"{kind}_columns", ()))
        target = name_of(entry["target"])
        if counts := expected.get("target_counts"):
            assert dict(frame[target].cast(pl.String).value_counts().rows()) == counts
        result = train(path, target, "--effort", "fast").json
        assert (result["task"], result["winner"]["name"] != "Baseline") == (entry["task"], True)
        assert command("evaluate", "out", path, "--json").json["rows"] == result["rows"]
