"""Runs a Jupyter notebook's code cells as a module, with no Jupyter."""

# Its job is to run the student's code, and to outlive whatever that raises.
# ruff: noqa: S102, BLE001

from __future__ import annotations

import io
import json
import linecache
import os
import re
import sys
from types import CodeType
from typing import Any

# `%magic`, `!command`, `pip install`, `name = !command` and `name?`.
MAGIC = re.compile(r"\s*(?:[%!?]|(?:pip|conda) +\w|[\w\s,.]+=\s*[%!]|[\w.*]+\?\??\s*$)")
TIMED = re.compile(r"(\s*(?:[\w\s,.]+=\s*)?)%time +")
CELL_MAGIC = re.compile(r"(?:\s*#.*\n)*\s*%%(\w+)")
# Under any other cell magic, the cell is not Python, or defines nothing that lasts.
PYTHON_CELL_MAGICS = ("time", "capture", "prun")


class NotANotebook(Exception):
    """Its text is a sentence for the student."""


def code_cells(path: str) -> list[str]:
    with open(path, "rb") as file:
        saved = file.read()
    try:
        sources = [cell["source"] for cell in json.loads(saved)["cells"] if cell["cell_type"] == "code"]
        return ["".join(source) for source in sources]
    except (ValueError, LookupError, TypeError, RecursionError):
        what = "is not a Jupyter notebook, or is damaged" if saved.strip() else "is empty"
        advice = "Save or download your notebook as an .ipynb file, and submit that."
        raise NotANotebook(f"{os.path.basename(path)} {what}. {advice}") from None


def compile_cell(lines: list[str], name: str) -> CodeType:
    """Only a line that Python refuses is taken for a magic, since `% 2` may continue an expression or a string."""
    lines = list(lines)
    while True:
        try:
            return compile("".join(lines), name, "exec", dont_inherit=True)
        except SyntaxError as error:
            at = (error.lineno or 0) - 1
            if not (0 <= at < len(lines) and MAGIC.match(lines[at])):
                raise
        line = lines[at]
        if TIMED.match(line):
            lines[at] = TIMED.sub(r"\1", line, count=1)
            continue
        lines[at] = line[: len(line) - len(line.lstrip())] + "pass\n"
        while line.endswith("\\\n") and at + 1 < len(lines):
            at += 1
            line, lines[at] = lines[at], "\n"


def without_margin(lines: list[str]) -> list[str]:
    """Jupyter lets a whole cell be indented."""
    first = next((line for line in lines if line.strip()), "")
    margin = first[: len(first) - len(first.lstrip())]
    return [re.sub(f"^{margin}", "", line) for line in lines]


def display(*values: object, **_options: object) -> None:
    for value in values:
        print(value)


def run(path: str, namespace: dict[str, Any]) -> list[BaseException]:
    """Runs every code cell in `namespace`, and returns the errors that stopped some of them."""
    os.environ["MPLBACKEND"] = "Agg"
    namespace.setdefault("display", display)
    errors: list[BaseException] = []
    stdin = sys.stdin
    for number, source in enumerate(code_cells(path), 1):
        magic = CELL_MAGIC.match(source)
        if magic and magic[1] not in PYTHON_CELL_MAGICS:
            continue
        name = f"{path}, cell {number}"
        lines = io.StringIO(source + "\n", newline=None).readlines()
        linecache.cache[name] = (len(source), None, lines, name)
        # The test's input is not for the cells, and `exit()` closes what it finds here.
        sys.stdin = io.StringIO()
        try:
            exec(compile_cell(without_margin(lines), name), namespace)
        except BaseException as error:
            errors.append(error)
        finally:
            sys.stdin = stdin
    return errors
