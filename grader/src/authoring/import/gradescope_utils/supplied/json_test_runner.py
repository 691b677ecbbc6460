"""Stands in for gradescope-utils' runner. It only starts the cases, since `grader` watches and scores them."""

from __future__ import annotations

import json
import sys
import unittest
from typing import Any, TextIO


class JSONTestResult(unittest.TestResult):
    """For scripts that derive a class from it."""


class JSONTestRunner:
    def __init__(
        self,
        stream: TextIO = sys.stdout,
        descriptions: bool = True,
        verbosity: int = 1,
        failfast: bool = False,
        buffer: bool = True,
        *unused: object,
        **also_unused: object,
    ) -> None:
        self.stream, self.buffer = stream, buffer
        self.json_data: dict[str, Any] = {"score": 0, "tests": [], "leaderboard": []}

    def run(self, test: unittest.TestSuite) -> unittest.TestResult:
        result = JSONTestResult()
        result.buffer = self.buffer
        unittest.TestSuite([test]).run(result)
        # The script may go on to read its results.
        print(json.dumps(self.json_data), file=self.stream)
        return result
