"""Ordinary tests. Each passes under plain pytest too."""

import asyncio
import collections
import dataclasses
import datetime
import decimal
import fractions
import inspect
import io
import json
import math
import pathlib
import random
import subprocess
import sys
from unittest import mock

import pytest
import work
from work import *
from work import Account, Overdrawn, Point, same

VALUES = [
    None, True, -(7**6000), 1.5, math.inf, 2j, "é\udc80\n", b"\0\xff", bytearray(b"a"), (1, [2]), {1}, frozenset({(1,)}),
    {(1, 2): {"a": None}}, range(1, 9, 2), collections.deque([1], 3), collections.Counter("aab"), fractions.Fraction(1, 3),
    collections.OrderedDict(b=1, a=2), collections.defaultdict(list, a=[1]), decimal.Decimal("1.10"), pathlib.Path("a/b"),
    datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.timezone(datetime.timedelta(hours=2))), datetime.timedelta(1), int, KeyError, len,
]  # fmt: skip


@pytest.mark.parametrize("at", range(len(VALUES)))
def test_values_cross_both_ways(at):
    there = work.apply(same, VALUES[at])
    assert there == VALUES[at] and type(there) is type(VALUES[at])
    assert work.apply(lambda value: value == VALUES[at], VALUES[at]) is True


def random_value(chance, depth=0):
    items = [random_value(chance, depth + 1) for _ in range(chance.randrange(4 - depth))]
    scalar = chance.choice([None, False, chance.getrandbits(90), chance.random(), chr(chance.randrange(0x3000)), "linked"])
    return chance.choice([scalar, items, tuple(items), {str(at): item for at, item in enumerate(items)}])


def test_random_values_keep_their_text():
    chance, text_of = random.Random(1), work.json.dumps
    for _ in range(200):
        value = random_value(chance)
        assert text_of(value) == json.dumps(value) and repr(same((value,))) == repr((value,))


def test_changes_to_arguments_are_seen():
    inner = {1}
    nested = {"list": [inner]}
    nested["self"] = nested
    work.grow(nested)
    assert nested["list"] == [{1, 2}, 1] and inner == {1, 2} and same(nested) is nested


def test_containers_stay_shared():
    history = [5]
    account = Account(history)
    account.take(2)
    history.append(10)
    account.take(13)
    work.stock["pear"] = 3
    assert history == [5, -2, 10, -13] and account.history is history and work.count("pear") == 3


def test_classes():
    before, account = Account.opened, work.Savings([1])
    assert isinstance(account, Account) and type(account).__name__ == "Savings" and Account.opened == before + 1
    assert len(account) == 1 and 1 in account and Account.__doc__ == "Holds money." and not callable(account)
    with account as entered:
        raise KeyError
    assert entered is account
    assert Point(1, 2) * 2 == Point(2, 4) != Point(0, 0) and {Point(1, 2): 3}[Point(1, 2)] == 3
    assert work.apply(set, [Point(1, 2)]) == {Point(1, 2)} and repr(Point(1, 2)) == "Point(x=1, y=2)"
    assert work.Colour(1) is work.Colour.RED and [it.name for it in work.Colour] == ["RED"]


def test_subclasses_of_plain_types():
    stack = work.Stack()
    stack.push(1)
    stack.append(2)
    stack.push(3)
    assert stack == [1, 2, 3] and work.Pair(1, 2) == (1, 2) and work.Pair(1, 2).right == 2


def test_exceptions():
    with pytest.raises(Overdrawn, match="3 short") as caught:
        Account().take(3)
    assert caught.value.missing == 3 and isinstance(caught.value, ValueError)
    with pytest.raises(json.JSONDecodeError):
        work.parse("{")
    with pytest.raises(FileNotFoundError, match="nowhere"):
        work.shout("nowhere", "out")
    with pytest.raises(SystemExit):
        work.apply(sys.exit, 2)


def test_dataclasses():
    assert dataclasses.asdict(Point(1, 2)) == {"x": 1, "y": 2}
    assert dataclasses.astuple(dataclasses.replace(Point(1, 2), y=3)) == (1, 3)


def test_generators_functions_and_threads():
    assert list(squares(3)) == [0, 1, 4] and inspect.isgenerator(squares(1))
    assert work.apply(list, (n for n in "ab")) == ["a", "b"] and work.in_thread(lambda: 4) == 4
    assert asyncio.run(work.later(5)) == 5
    assert list(inspect.signature(work.shout).parameters) == ["source", "target"]
    assert "yield" in inspect.getsource(work.squares)


def test_printing_and_input(capsys, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda prompt: prompt.upper())
    work.greet()
    assert tuple(capsys.readouterr()) == ("Hello, NAME? \n", "done\n")
    monkeypatch.setattr("sys.stdin", io.StringIO("1\n2\n"))
    assert work.total_of_input() == 3
    with mock.patch("builtins.print") as printer, mock.patch("work.input", return_value="Ada"):
        work.greet()
    assert printer.call_args_list[0] == mock.call("Hello,", "Ada")


def test_patches():
    with mock.patch("work.roll", return_value=4), mock.patch("random.randint", return_value=9):
        assert work.twice_rolled() == 8
    with mock.patch("random.randint", return_value=9):
        assert work.twice_rolled() == 18
    random.seed(3)
    rolled = [work.roll() for _ in range(9)]
    random.seed(3)
    assert rolled == [random.randint(1, 6) for _ in range(9)]


def test_files(tmp_path, monkeypatch):
    (tmp_path / "in.txt").write_text("a")
    work.shout(tmp_path / "in.txt", str(tmp_path / "out.txt"))
    work.shout("words.txt", "loud.txt")
    assert (tmp_path / "out.txt").read_text() == "A" and pathlib.Path("loud.txt").read_text() == "PEAR"
    monkeypatch.chdir(tmp_path)
    work.shout("in.txt", "again")
    assert (tmp_path / "again").read_text() == "A"


def test_files_in_memory():
    text = io.StringIO()
    work.json.dump([1], text)
    assert text.getvalue() == "[1]" and work.json.load(io.BytesIO(b"2")) == 2


def test_as_a_program():
    done = subprocess.run([sys.executable, "work.py", "sum"], input="1\n2\n", capture_output=True, text=True, check=True)
    assert done.stdout == "sum 3\n"
