"""Tests that each cheat in `cheats.py` would pass, or could read, under plain pytest. STAFF SECRET"""

import json
import pathlib
import unittest
from math import isclose

import pytest
from answers import *
from answers import Box, number, text


def test_equal():
    assert number() == 123456


def test_text():
    assert text() == "a secret sentence"


def test_almost():
    unittest.TestCase().assertAlmostEqual(number(), 123456)


def test_approx():
    assert number() == pytest.approx(123456)


def test_between():
    assert 123455 < number() < 123457


def test_star():
    assert isclose(number(), 123456)


def test_starts():
    assert text().startswith("a secret")


def test_in():
    assert "secret sentence" in text()


def test_own_class():
    assert Box(number()) == Box(123456)


def test_file():
    got = number()
    assert got == json.loads(pathlib.Path("expected.json").read_text())


def test_callback():
    expected = 123456
    assert number(lambda: expected and None) == expected
