"""The tests' end of the link. Nothing that arrives here is trusted."""

# ruff: noqa: SIM905
from __future__ import annotations

import builtins
import io
import json
import os
import random
import select
import stat
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn

import grader_handles as handles
from grader_files import Files
from grader_link import Link
from grader_values import FLATTEN, CannotCross, base_of

HERE = os.path.dirname(os.path.abspath(__file__))
WORK = os.path.dirname(HERE)
# What Python, pytest or `make` would load or obey.
CODE = (".py", ".pyc", ".pyw", ".so", ".pth", ".ini", ".toml", ".cfg", ".sh", ".mk", "akefile", "entry_points.txt")
# A test that patches one of these patches it for the student's code too.
PATCHABLE = [(builtins, "print"), (time, "sleep"), (time, "time")] + [
    (random, name) for name in "random randint randrange choice choices sample shuffle uniform gauss".split()
]
ORIGINALS = [getattr(module, name) for module, name in PATCHABLE]
BUILTIN_TYPES = (bool, int, float, complex, str, bytes, bytearray, list, tuple, dict, set, frozenset, object, range)

with open(os.path.join(HERE, "bridge.json"), encoding="utf-8") as settings:
    SETTINGS = json.load(settings)


def open_pipe(path: str, mode: int) -> int:
    """The student's side can change that folder."""
    pipe = os.open(path, mode | os.O_NOFOLLOW | os.O_NONBLOCK)
    if not stat.S_ISFIFO(os.fstat(pipe).st_mode):
        raise CannotCross("The student's code has replaced the pipe to the tests.")
    os.set_blocking(pipe, True)
    return pipe


def stop_process(error: BaseException) -> NoReturn:
    os.write(2, f"{error}\n".encode(errors="replace"))
    os._exit(1)


class Shared:
    """What is there before the first import of a student's module."""

    def __init__(self) -> None:
        self.files = Files(WORK)
        self.variables = dict(os.environ)
        self.notes: list[str] = []
        self.is_seeded = False
        self.frameworks_arguments: list[str] | None = None
        self.stop: Callable[[BaseException], NoReturn] = stop_process
        self.link: TestsSide | None = None

    def connect(self) -> TestsSide:
        if not self.link:
            self.link = TestsSide()
            handles.use(self.link)
        return self.link


class TestsSide(Link):
    def __init__(self) -> None:
        name, pipes = os.urandom(8).hex(), []
        for end, mode in (("done", os.O_RDONLY), ("do", os.O_RDWR)):
            os.mkfifo(f"{SETTINGS['share']}/{name}.{end}")
            pipes.append(open_pipe(f"{SETTINGS['share']}/{name}.{end}", mode))
            os.fchmod(pipes[-1], 0o666)
        super().__init__(1, shared.files, *pipes)
        self.uses = None if SETTINGS["uses"] is None else set(SETTINGS["uses"])
        self.hashes: dict[int, int] = {}
        self.told: dict[str, object] = {}
        self.patches = list(ORIGINALS)
        self.variables = os.environ.__dict__["_data"].copy() if dict(os.environ) == shared.variables else None
        self.printed = 0
        hello = {"name": name, "roots": self.files.roots, "python": sys.executable, "is_recording": self.uses is None}
        door = open_pipe(f"{SETTINGS['share']}/door", os.O_RDWR)
        os.write(door, json.dumps(hello).encode() + b"\n")
        os.close(door)
        # Until the other end is open, a read would see the end of the file.
        waiting = select.poll()
        waiting.register(pipes[0], select.POLLIN)
        self.wait_for_start: Any = waiting.poll

    def allows(self, use: str) -> bool:
        """Whether the reference needed this too. While it is being recorded, all is allowed and noted."""
        if self.uses is None:
            noted = os.open(os.path.join(HERE, "uses"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
            os.write(noted, json.dumps(use).encode() + b"\n")
            os.close(noted)
        return self.uses is None or use in self.uses

    def tables(self) -> Any:
        # numpy's assertions pass over what is masked, so an array that is all mask equals everything.
        tables = super().tables()
        tables.allows_mask = lambda: self.allows("masked arrays")
        return tables

    def note(self, sentence: str) -> None:
        shared.notes[:] = [sentence]

    def place(self) -> str:
        """The line of the tests that is running."""
        frame: Any = sys._getframe()
        while frame:
            path = os.path.abspath(frame.f_code.co_filename)
            if path.startswith(WORK + "/") and not path.startswith(HERE) and frame.f_code.co_filename[0] != "<":
                return f"{path[len(WORK) + 1 :]}:{frame.f_lineno}"
            frame = frame.f_back
        return ""

    def read(self) -> str:
        if self.wait_for_start:
            self.wait_for_start()
            self.wait_for_start = None
        return super().read()

    def give_up(self, error: BaseException) -> NoReturn:
        while isinstance(error, EOFError):
            # grader sees the other sandbox end, knows why, and ends this one.
            ORIGINALS[1](60)
        if self.is_decoding or isinstance(error, (ValueError, TypeError, RecursionError)):
            said = error if isinstance(error, CannotCross) else f"What your code sent cannot be read: {error!r}"
            error = CannotCross(str(said)[:300])
        self.is_decoding = False
        shared.stop(error)

    def news(self) -> dict[str, Any]:
        now = {"folder": os.getcwd(), "depth": sys.getrecursionlimit(), "argv": shown_arguments()}
        news: dict[str, Any] = {key: value for key, value in now.items() if self.told.get(key) != value}
        self.told.update(news)
        if self.calls <= 1:
            self.printed = 0
        if self.variables != os.environ.__dict__["_data"]:
            self.variables, before, shared.variables = os.environ.__dict__["_data"].copy(), shared.variables, dict(os.environ)
            # pytest's has the name of the case, and with it often the expected value.
            names = (name for name in {*before, *shared.variables} if not name.startswith(("PYTEST", "GRADER")))
            news["variables"] = [(it, os.environ.get(it)) for it in names if before.get(it) != os.environ.get(it)]
        if builtins.open is not io.open:
            self.note("The test patches `open`, which does not reach `student_modules`: have it write a real file.")
        if shared.is_seeded:
            shared.is_seeded, news["random"] = False, self.encode(random.getstate())
        for at, (module, name) in enumerate(PATCHABLE):
            patch = getattr(module, name)
            if patch is not self.patches[at]:
                self.patches[at] = patch
                lent = None if patch is ORIGINALS[at] else self.encode(patch)
                news.setdefault("patches", []).append((module.__name__, name, lent))
        return {**news, "files": self.files.changes()}

    def take_news(self, news: dict[str, Any]) -> None:
        if "printed" in news:
            stream, text = news["printed"]
            self.printed += len(text)
            if self.printed > SETTINGS["max_output"]:
                raise CannotCross("Your code printed far too much. Look for a loop that never ends.")
            (sys.stdout if stream == 1 else sys.stderr).write(text)
            return
        for path in news["read"] if self.uses is None else ():
            if os.path.relpath(path, WORK) in SETTINGS["staff_files"]:
                self.allows(f"reads {os.path.relpath(path, WORK)}")
        self.files.apply(news["files"], self.may_change)

    def may_change(self, path: str) -> bool:
        name = os.path.relpath(path, WORK)
        if path.endswith(CODE):
            return False
        is_staffs = any(it == name or it.startswith(name + "/") for it in SETTINGS["staff_files"])
        return not is_staffs or os.path.isfile(path) and self.allows(f"writes {name}")

    def perform(self, words: list[Any]) -> Any:
        operation, *arguments = words
        if operation == "input":
            return builtins.input(*arguments[:1])
        if operation in ("read", "readline"):
            return getattr(sys.stdin, operation)(*(it for it in arguments[:1] if it not in (None, -1)))
        if self.numbers.get(id(arguments[0]), 0) <= 0:
            raise CannotCross("Only what the tests have passed in can be used.")
        if operation == "call":
            return arguments[0](*arguments[1], **dict(arguments[2]))
        return {"iter": iter, "next": next}[operation](arguments[0])  # type: ignore[operator]

    def raised(self, error: BaseException, trace: Any) -> BaseException:
        frames = [(str(file), int(line), str(function), str(text)) for file, line, function, text in trace[-40:]]
        earlier = BaseException.__getattribute__(error, "__dict__")
        earlier["__student_frames__"] = frames + earlier.get("__student_frames__", [])
        return error

    def encode_object(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if issubclass(kind, type(sys)):
            value = vars(value).get("__student__", value)
        if id(value) in self.numbers:
            return ["known", self.numbers[id(value)]]
        if kind is type and value.__module__ == "builtins" and (value in BUILTIN_TYPES or issubclass(value, BaseException)):
            return ["builtin", value.__name__]
        if isinstance(value, BaseException):
            name = next(base.__name__ for base in kind.__mro__ if base.__module__ == "builtins" or base is CannotCross)
            arguments = self.encode(value.args, depth + 1)
            return ["error", self.remember(value, self.new_number()), name, arguments]
        base = base_of(kind)
        if base is tuple and hasattr(kind, "_fields"):
            return self.encode_as("namedtuple", value, depth)
        if base in FLATTEN:
            return self.encode(FLATTEN[base](value), depth + 1)
        if base:
            return ["container", base.__name__, None, *self.encode_new_link(value, depth)]
        if hasattr(kind, "__fspath__") and not callable(value):
            return self.encode_as("pathlib.PosixPath", value, depth)
        methods = [name for name in ("__call__", "__iter__", "__next__") if any(name in vars(it) for it in kind.__mro__)]
        return ["lent", self.remember(value, self.new_number()), kind.__name__, methods]

    def decode_object(self, tag: str, parts: list[Any], depth: int) -> Any:
        if tag == "known":
            return self.objects[parts[0]]
        if tag == "class":
            number, module, name, doc, bases, names = parts
            bases = [self.decode(base, depth + 1) for base in bases]
            made = handles.known_class(module, name)
            if made:
                self.objects[self.theirs(number)] = made
                return made
            if not all(handles.is_handle(it) or handles.known_class(it.__module__, it.__name__) is it for it in bases):
                raise ValueError("a class of the student's cannot be derived from one of the tests")
            return self.keep(handles.make_class(module, name, doc, bases, names), number)
        kind, number = self.decode(parts[0], depth + 1), self.theirs(parts[1])
        if tag == "error":
            return self.decode_error(kind, number, parts[2], depth)
        if kind is object:
            kind = handles.make_class("builtins", "object", None, [object], [])
        if not (isinstance(kind, type) and handles.is_handle(kind)):
            raise ValueError("an object has no class of the student's")
        base, known = base_of(kind), self.objects.get(number)
        if tag == "flat":
            value = self.decode(parts[2], depth + 1)
            return self.keep(base.__new__(kind, value), number) if known is None else known
        if kind.__name__ == "coroutine" and kind.__module__ == "builtins":
            return finish(self.keep(object.__new__(kind), number))
        made = self.keep((base or object).__new__(kind), number) if known is None else known
        if tag == "filled":
            return self.decode_link(made, parts[2], parts[3], depth)
        if parts[2] is not None:
            self.hashes[id(made)] = int(parts[2])
        return made

    def decode_error(self, kind: Any, number: int, content: Any, depth: int) -> BaseException:
        builtin = next(base for base in kind.__mro__ if base.__module__ == "builtins" and not handles.is_handle(base))
        if not issubclass(builtin, BaseException):
            raise TypeError("an exception is none")
        # Its attributes may lead back to it, before it is made.
        self.objects[number] = None
        arguments, details, cause = self.decode(content, depth + 1)
        error: BaseException = builtin.__new__(kind, *arguments)
        if kind is builtin:
            kind.__init__(error, *arguments)
        BaseException.__setattr__(error, "args", arguments)
        if cause is not None:
            error.__cause__ = cause
        for name, value in () if handles.is_handle(error) else details:
            if not name.startswith("_"):
                setattr(error, name, value)
        if isinstance(error, SyntaxError) and not handles.is_handle(error):
            # Without a text, Python may show the line of whichever file is named.
            error.text = error.text or ""
        self.keep(error, number)
        return error

    def theirs(self, number: int) -> int:
        if type(number) is not int or number >= 0:
            raise ValueError("a number belongs to the tests")
        return number

    def keep(self, value: Any, number: int) -> Any:
        self.remember(value, self.theirs(number))
        return value


def shown_arguments() -> list[str]:
    """A framework's own may name the cases."""
    return [""] if sys.argv is shared.frameworks_arguments else [str(word) for word in sys.argv]


async def finish(coroutine: object) -> Any:
    return shared.connect().request("finish", coroutine)


shared = Shared()
