import re

from examples import tour


def test_the_tour_runs_and_reaches_the_known_answers(tmp_path, capsys):
    tour.main(tmp_path)
    printed = capsys.readouterr().out
    for expected in (
        "demand = 760 + 28 × temperature",
        "XOR converges: False",
        "XOR converges given x1·x2: True",
        "if collateral is 'no' then default",
        "The margin is 1.00 wide",
        "6 hypotheses in the version space",
        "is undecided: 50%",
        "nothing realises − + − +",
        "Rectangles(dimensions=2) is at least 4",
        "100 examples suffice",
        "vacuous",
    ):
        assert expected in printed
    assert re.search("polynomial of degree 3 .* shortest", printed)
    assert len(list(tmp_path.glob("*.html"))) == 6
