"""Numbers, dates, levels and missing values as people type them."""

import datetime as dt

import pytest

from surefit import InputError


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "12", "1,234", "1,234,567"], [1234.5, 12, 1234, 1234567]),
        (["1.234,5", "0,5", "1.234", "1,234"], [1234.5, 0.5, 1234, 1.234]),
        (["1 234,5", "1\u00a0000", "2\u202f500,25"], [1234.5, 1000, 2500.25]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["1,234", "987"], [1234, 987]),
        (["$1,200 ", "-$5.50", "$-3", "($40)", "$(7)", "9"], [1200, -5.5, -3, -40, -7, 9]),
        (["12,50 €", "3 €"], [12.5, 3]),
        (["58.10%", "7 %", "-0.5%"], [58.1, 7, -0.5]),
        (["−3.5", "4-", "+2", "1e-3", "１２.５"], [-3.5, -4, 2, 0.001, 12.5]),
        (["5 kg", "7.5 kg"], [5, 7.5]),
        (["1.5", "2,25", "3.75"], [1.5, 2.25, 3.75]),
        (["1", "?", "NA", "", " ", "n/a", "NaN", "None", "#DIV/0!", "2"], [1, *[None] * 8, 2]),
        (["0.1234567890123456", "1e300"], [0.1234567890123456, 1e300]),
    ],
)
def test_numbers(column, cells, numbers):
    assert column(cells) == numbers


@pytest.mark.parametrize(
    "cells",
    [
        ["01234", "90210", "00501"],
        ["12345678901234567890123", "12345678901234567890124"],
        ["9007199254740993", "9007199254740995"],
        ["1.2.3", "1.2.10", "2.0.1"],
        ["5th", "11th", "9th"],
        ["1", "2", "3+", "3+", "1", "2"],
        ["5 kg", "7 lb", "3 oz"],
        ["NA", "FR", "DE", "NA"],
        ["None", "Brick", "Stone"],
        ["AA", "Aa", "aa"],
        ["a", "A", "n", "N"],
    ],
)
def test_codes_and_levels_stay_as_they_are(column, cells):
    assert column(cells) == cells


def test_a_doubtful_mark_is_settled_by_the_rest_of_the_file_or_by_the_user(read, column):
    assert read("a;b\n1.234;2,5\n5.678;3\n").frame["a"].to_list() == [1234, 5678]
    assert read("a;b\n1,234;2,5\n5,678;3\n").frame["a"].to_list() == [1.234, 5.678]
    assert read("a;b\n1,234;2.5\n5,678;3\n").frame["a"].to_list() == [1234, 5678]
    assert column(["1.234", "5"], ";") == [1.234, 5]
    with pytest.raises(InputError, match=r"'1,234' in line 3.*--decimal"):
        column(["5", "1,234"], ";")
    assert column(["5", "1,234"], ";", decimal=",") == [5, 1.234]
    assert column(["5", "1.234"], decimal=",") == [5, 1234]


def test_a_file_that_has_both_marks_settles_no_doubtful_one(read):
    both = "a;b;c\n3.750;2,5;8.25\n3.650;3;8.5\n"
    with pytest.raises(InputError, match=r"'3\.750' in line 2.*--decimal"):
        read(both)
    assert read(both, decimal=",").frame.row(0) == (3750, 2.5, 8.25)
    assert read(both, decimal=".").frame.row(0) == (3.75, 2.5, 8.25)


def test_a_stray_word_is_reported_with_its_line(read):
    table = read('note,x\n"two\nlines",1.5\n\nb,ten\nc,3\nd,4\ne,5\n')
    assert table.frame["x"].to_list() == [1.5, None, 3, 4, 5]
    assert "Column 'x' holds numbers, but has 'ten' in line 5. Read as missing." in table.repairs


def test_a_slip_takes_no_number_with_it(column):
    assert column([*range(50), "5,"]) == [*range(50), None]


def test_one_word_for_missing_among_many_numbers(column):
    assert column([*range(30), *["unknown"] * 10]) == [*range(30), *[None] * 10]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-02-03"],
        ["2024/1/31", "2024/2/3"],
        ["31/01/2024", "03/02/2024"],
        ["1/31/2024", "2/3/2024"],
        ["1/31/24", "2/3/24"],
        ["31.01.2024", "3.2.2024"],
        ["31-Jan-24", "03-FEB-24"],
        ["31 January 2024", "3rd Feb 2024"],
        ["Jan 31, 2024", "Saturday, February 3, 2024"],
        ["2024-01-31 00:00:00", "3 Feb 2024"],
    ],
)
def test_dates(column, cells):
    assert column([*cells, "NA"]) == [dt.date(2024, 1, 31), dt.date(2024, 2, 3), None]


@pytest.mark.parametrize(
    "cell",
    ["2024-01-31T18:05:00", "2024-01-31 18:05", "1/31/2024 6:05 PM", "31.01.2024, 18.05.00"],
)
def test_moments(column, cell):
    assert column([cell, "2024-02-01"]) == [
        dt.datetime(2024, 1, 31, 18, 5),
        dt.datetime(2024, 2, 1),
    ]


def test_a_spreadsheets_day_numbers_are_dates_if_the_name_says_so(read):
    frame = read("order_date,price\n45322,45322\n45325,45325\n").frame
    assert frame.rows() == [(dt.date(2024, 1, 31), 45322), (dt.date(2024, 2, 3), 45325)]


def test_day_numbers_may_have_gaps_and_start_early(read):
    frame = read("birth date,unix date\n14611,19000\nNA,19500\n 45322,20500\n").frame
    assert frame["birth date"].to_list() == [dt.date(1940, 1, 1), None, dt.date(2024, 1, 31)]
    assert frame["unix date"].to_list() == [19000, 19500, 20500]


def test_offsets_become_utc(column):
    cells = ["2024-01-31T18:05:00Z", "2024-01-31 19:05+01:00", "2024-01-31 14:35:00 -0330"]
    assert column(cells) == [dt.datetime(2024, 1, 31, 18, 5, tzinfo=dt.UTC)] * 3


def test_times_of_day(column):
    times = [dt.time(18, 30), dt.time(0, 5), dt.time(7, 0, 15)]
    assert column(["18:30", "0:05", "07:00:15"]) == times
    assert column(["6:30 pm", "12:05 AM", "07.00.15"]) == times
    assert column(["6 pm", "18.00.00", "7:00"]) == ["18:00:00", "18:00:00", "07:00:00"]


def test_doubtful_dates_are_settled_by_the_rest_of_the_file_or_by_the_user(read, column):
    cells = ["01/01/2021", "03/04/2021"]
    with pytest.raises(InputError, match=r"'03/04/2021' in line 3.*--dates dmy"):
        column(cells)
    assert column(cells, dates="mdy")[1] == dt.date(2021, 3, 4)
    assert read("a,b\n03/04/2021,25/04/2021\n").frame["a"][0] == dt.date(2021, 4, 3)
    assert column(["21/03/04"], dates="ymd") == [dt.date(2021, 3, 4)]


def test_dates_in_both_orders_are_refused(column):
    with pytest.raises(InputError, match="order dmy, but line 4 has '01/13/2021'"):
        column(["13/01/2021", "14/01/2021", "01/13/2021", "02/03/2021"])


def test_a_column_that_narrowly_fails_to_be_numbers_is_reported(read):
    table = read("n,x\n" + "".join(f"1,{'$' if n % 4 else '€'}{n}\n" for n in range(40)))
    assert "'x' has numbers but is read as words, because of '€0'" in table.repairs[0]


def test_variants_of_a_level_merge_into_the_commonest(read, column):
    assert column(["Yes", "yes", "YES ", "Yes", "no", "NO", "no"]) == ["Yes"] * 4 + ["no"] * 3
    assert column(["Y", "y", "Y", "N"]) == ["Y", "Y", "Y", "N"]
    assert column(["New York", "NEW YORK", "new\u00a0york", "New York"]) == ["New York"] * 4
    assert column(["Köln", "Ko\u0308ln", "Köln"]) == ["Köln"] * 3
    assert column(["Yes", "yes"], keep_case="X") == ["Yes", "yes"]
    assert "merged 'yes' into 'Yes'" in read("n,x\n1,Yes\n2,yes\n3,Yes\n").repairs[0]


def test_free_text_is_left_as_it_is(read):
    texts = [f"see you at {hour}" for hour in range(30)] + ["Call me later", "call me later"]
    table = read("n,x\n" + "".join(f"1,{text}\n" for text in texts))
    assert (table.frame["x"].to_list(), table.repairs) == (texts, ())


def test_words_for_missing_among_words(read, column):
    assert column(["yes", "NA", "?", "no"]) == ["yes", None, None, "no"]
    assert column(["yes", "NA", "?"], missing="none") == ["yes", "NA", "?"]
    assert column(["yes", "unknown"], missing="x=unknown") == ["yes", None]
    frame = read("n,wall,land\nNone,None,NA\nNA,Brick,FR\n3,Stone,DE\n4,Brick,FR\n").frame
    assert frame.row(0) == (None, None, "NA")


@pytest.mark.parametrize(
    ("others", "lowest", "is_code"),
    [
        (range(1, 40), -999, True),
        (range(2, 1500, 7), -200, True),
        (range(1, 6), -9, True),
        (range(0, 40), -1, False),
        (range(-190, 200, 10), -200, False),
        (range(0, 500, 100), -100, False),
        (range(-30, 40), -40, False),
    ],
)
def test_negative_codes(column, others, lowest, is_code):
    assert column([lowest, *others, lowest]) == [read := None if is_code else lowest, *others, read]


def test_a_code_in_the_target_needs_another_column_or_the_users_word(read):
    alone = "x,y\n1,-999\n2,-999\n3,5\n4,6\n5,7\n"
    with pytest.raises(InputError, match=r"-999 in 2 rows, first in line 2.*--missing=-999"):
        read(alone, "y")
    assert read(alone, "y", missing=-999).frame["y"].to_list() == [None, None, 5, 6, 7]
    assert read(alone, "y", missing="y=none").frame["y"].to_list() == [-999, -999, 5, 6, 7]
    shared = read(alone + "-999,8\n-999,9\n", "y")
    assert shared.frame.null_count().row(0) == (2, 2)
    assert shared.repairs[0].startswith("Read -999 as missing in 4 cells of 'x', 'y'")


def test_a_chosen_kind_decides(column):
    assert column(["1.50", "2"], kind={"x": "category"}) == ["1.50", "2"]
    assert column(["007", "012"], kind={"x": "number"}) == [7, 12]
    assert column(["20240131"], kind={"x": "date"}) == [dt.date(2024, 1, 31)]
    with pytest.raises(InputError, match="should hold numbers, but line 2 has 'a'"):
        column(["a", "b"], kind={"x": "number"})


@pytest.mark.parametrize(
    ("options", "message"),
    [({"decimal": ";"}, "not a valid --decimal"), ({"seperator": ";"}, "Did you mean 'separator'")],
)
def test_a_bad_option_is_named(read, options, message):
    with pytest.raises(InputError, match=message):
        read("a,b\n1,2\n", **options)
