import pytest

from surefit.cluster.line import Line, invite


class Echo:
    def answer(self, message):
        if not message:
            raise KeyError("empty")
        return message[::-1]


def test_answers_and_failures_come_back_until_the_keeper_goes():
    echo = Echo()
    line = Line(invite("127.0.0.1", echo.answer))
    assert line.send(b"ab" * 10**6).result(30) == b"ba" * 10**6
    with pytest.raises(KeyError, match="empty"):
        line.send(b"").result(30)
    del echo
    with pytest.raises(ConnectionError):
        line.result(30)


def test_a_caller_without_the_key_gets_nothing():
    echo = Echo()
    with pytest.raises(ConnectionError):
        Line(invite("127.0.0.1", echo.answer)._replace(key=b"wrong"))
