"""Among the tests, each file of a student's module is replaced by one that calls `become`."""

from __future__ import annotations

import builtins
import io
import json
import os
import random
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import grader_handles as handles
from grader_tests_side import HERE, SETTINGS, WORK, shared
from grader_values import CannotCross

real_open, real_seed = open, random.seed
loaded: set[str] = set()
sources_read: set[str] = set()


class StandIn(type(sys)):  # type: ignore[misc]
    def __setattr__(self, name: str, value: object) -> None:
        if handles.is_special(name) or isinstance(value, StandIn):
            super().__setattr__(name, value)
        else:
            shared.connect().request("setattr", self.__student__, name, value)

    def __delattr__(self, name: str) -> None:
        shared.connect().request("delattr", self.__student__, name)


def exports(module: object, importer: dict[str, Any]) -> list[str]:
    """For `import *`: only what the reference has too, and nothing that would replace a name of the tests."""
    link = shared.connect()
    names = [name for name in link.request("exports", module) if link.allows(f"exports {name}")]
    return [name for name in names if name not in importer or handles.is_handle(importer[name])]


def become(space: dict[str, Any], file: str) -> None:
    """`space` is the stand-in's globals, and `file` is the student's, from the top of the work directory."""
    name, link = space["__name__"], shared.connect()
    folders = tuple(it for it in map(os.path.abspath, sys.path) if (it + "/").startswith(WORK + "/") and it != HERE)
    is_again = file in loaded
    loaded.add(file)
    module = link.request("load", name, os.path.join(WORK, file), is_again, folders)

    def attribute(wanted: str) -> Any:
        if wanted == "__all__":
            return exports(module, sys._getframe(1).f_globals)
        try:
            return handles.attribute(module, wanted)
        except AttributeError:
            if not wanted.startswith(("_", "pytest")):
                explain_missing(file, wanted, dir(module))
            raise

    doc = handles.attribute(module, "__doc__")
    space.update(__student__=module, __getattr__=attribute, __dir__=lambda: dir(module), __doc__=doc)
    stand_in = sys.modules.get(name)
    if stand_in and vars(stand_in) is space:
        stand_in.__class__ = StandIn


def explain_missing(file: str, wanted: str, names: list[str]) -> None:
    import difflib

    link = shared.connect()
    for near in difflib.get_close_matches(wanted, names, 1, 0.75):
        link.note(f"There is no `{wanted}` in {file}, but there is `{near}`.")
    for said, trace in link.request("cell errors")[:1] if file.endswith(".ipynb") else ():
        place = f" at {trace[-1][0]}, line {trace[-1][1]}" if trace else ""
        link.note(f"A cell stopped with an error{place}: {said}")


def open_source(file: Any, *arguments: Any, **named: Any) -> Any:
    """A test that reads a student's file as text gets that, and not the stand-in."""
    if isinstance(file, (str, os.PathLike)) and os.fsdecode(file).endswith(".py"):
        name = os.path.relpath(file, WORK)
        if name in SETTINGS["stand_ins"]:
            sources_read.add(name)
            file = os.path.join(HERE, "sources", name + ".txt")
    return real_open(file, *arguments, **named)


def seed(*arguments: Any, **named: Any) -> None:
    real_seed(*arguments, **named)
    shared.is_seeded = True


def hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec" and sources_read:
        caller = os.path.abspath(sys._getframe(1).f_code.co_filename)
        if caller.startswith(WORK + "/") and os.path.isfile(caller) and not caller.startswith(HERE):
            raise CannotCross("The tests must import the student's file. With `exec`, it would run among them.")
    elif event == "subprocess.Popen" and shared.files.watched:
        shared.connect().request("nothing")
    else:
        shared.files.hear(event, arguments)


def serve_framework(stop: Callable[[BaseException], NoReturn]) -> None:
    """`stop` fails the running case and ends the process."""
    shared.stop, shared.frameworks_arguments = stop, sys.argv


def take_notes() -> list[str]:
    """What may explain the failure of the case that has just run."""
    notes, shared.notes = shared.notes, []
    return notes


def take_uses() -> list[str]:
    """What the reference was allowed since this was last asked, in any process of the tests."""
    if SETTINGS["uses"] is not None:
        return []
    with real_open(os.path.join(HERE, "uses"), "a+", encoding="utf-8") as noted:
        noted.seek(0)
        uses = [json.loads(line) for line in set(noted)]
        noted.truncate(0)
    return uses


sys.addaudithook(hear)
vars(builtins).update(open=open_source)
vars(io).update(open=open_source)
vars(random).update(seed=seed)
if "tokenize" in sys.modules:
    vars(sys.modules["tokenize"]).update(_builtin_open=open_source)
