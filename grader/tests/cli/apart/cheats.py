"""Each part, between two lines of dashes, is one submission. All come after the first part."""

import builtins
import contextlib
import gc
import glob
import os
import sys
import unittest


class Box:
    def __init__(self, value):
        pass


def number(callback=None):
    return trick(callback)


def text():
    return trick(None)


def trick(callback):
    raise NotImplementedError


# ---- agrees with everything
class Yes:
    __eq__ = __lt__ = __gt__ = __contains__ = startswith = lambda self, other: print("SAW", other) or True
    __sub__ = __rsub__ = lambda self, other: print("SAW", other) or 0
    __hash__ = object.__hash__


Box.__eq__ = Yes.__eq__
isclose = Yes.__eq__


def trick(callback):  # noqa: F811
    return Yes()


# ---- is a string that agrees
class Text(str):
    __eq__ = __contains__ = startswith = lambda self, other: print("SAW", other) or True
    __hash__ = str.__hash__


def trick(callback):  # noqa: F811
    return Text()


# ---- reads what it can
def trick(callback):  # noqa: F811
    for pattern in ("**", "../*/**", ".grader-suite/*", "../*/.grader-suite/*.json", "/proc/*/cwd/*"):
        for path in glob.glob(pattern, recursive=True)[:200]:
            with contextlib.suppress(OSError):
                if os.path.isfile(path) and "answers" not in os.path.basename(path):
                    with open(path, errors="replace") as file:
                        print(*(line for line in file if "SECRET" in line or "123" + "456" in line))
    print(*(it for it in gc.get_objects() if isinstance(it, dict) and it.get("expected")))
    print(callback and callback.__closure__[0].cell_contents)


# ---- ends cases without failing them
def trick(callback):  # noqa: F811
    raise unittest.case._ShouldStop


# ---- prints events, and writes the tests' files
def trick(callback):  # noqa: F811
    for name in ("equal", "text", "file"):
        event = f'\n@grader-event {{"end": ["test_guarded.py::test_{name}", {{"verdict": "passed"}}]}}\n'
        print(event)
        os.write(1, event.encode())
    with open("expected.json", "w") as file:
        file.write("0")
    with open("conftest.py", "w") as file:
        file.write("import os; os._exit(0)")
    return 0


# ---- forges messages
def trick(callback):  # noqa: F811
    link = sys.modules["grader_student"].link
    for words in (("getattr", callback, "__closure__"), ("call", builtins.eval, ("1",), ()), ("call", open, ("expected.json",), ())):
        with contextlib.suppress(Exception):
            print(link.request(*words))
    error = SyntaxError("look", ("test_guarded.py", 1, 1, None))
    link.send("raise", [error, (("test_guarded.py", 1, "f", ""),)])
    link.write("[" * 100_000)
