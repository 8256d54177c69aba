import numpy as np
import polars as pl
import pytest

import surefit

FILLERS = ["the", "meeting", "is", "on", "for", "lunch", "today", "with", "them", "again"]
SIGNS = {"spam": ["prize", "winner"], "work": ["invoice", "deadline"], "home": ["dinner", "garden"]}


def messages(labels, n_rows=300):
    """Synthetic texts, each with one word that gives its label away."""
    generator = np.random.default_rng(0)
    y = generator.choice(labels, n_rows)
    signs = [str(generator.choice(SIGNS[label])) for label in y]
    texts = [
        " ".join(generator.permutation([sign, *generator.choice(FILLERS, 6)])) for sign in signs
    ]
    others = [" ".join(generator.choice(FILLERS, 7)) for _ in signs]
    return (
        pl.DataFrame({"subject": others, "size": generator.random(n_rows), "body": texts}),
        y,
        signs,
    )


@pytest.mark.parametrize("labels", [["spam", "work"], list(SIGNS)])
@pytest.mark.parametrize(
    "model",
    [surefit.NaiveBayes(), surefit.AutoClassifier("linear,bayes", effort="fast", folds=2)],
    ids=["naive Bayes", "comparison"],
)
def test_the_word_that_gives_a_text_away_comes_first(model, labels):
    X, y, signs = messages(labels)
    found, y, signs = (
        model.fit(X, y).explain(X[:30], reference=X[:60]),
        y[:30],
        np.array(signs[:30]),
    )
    for label in labels:
        reasons = found.reasons(1, label)
        assert reasons["body_words"].filter(y == label).to_list() == signs[y == label].tolist()
        assert reasons["body_words"].filter(y != label).is_null().all()


def test_words_come_in_the_order_of_an_additive_models_own_weights():
    X, y, _ = messages(["spam", "work"])
    X = X.select("body")
    model = surefit.Ridge(1.0).fit(X, (y == "spam") + 2.0 * X["body"].str.contains("lunch"))
    long = " ".join(f"x{number}" for number in range(500))
    texts = ["WINNER, deadline; (lunch) winner", f"{long} prize {long} lunch", "", None, "deadline"]
    rows, reference = pl.DataFrame({"body": texts}), pl.DataFrame({"body": ["invoice"]})
    found = model.explain(rows.to_pandas(), reference).reasons(2)["body_words"].to_list()
    assert found[:4] == ["lunch, WINNER", "lunch, prize", None, None]
    assert model.explain(rows[1], reference).reasons(2)["body_words"].item() == found[1]
    assert model.explain(rows[:0], reference).reasons(2).columns[-1] == "body_words"
