"""The student's side. It runs their modules, one process for each process of the tests, and does what it is asked.

Their code can change all of this, so nothing here protects anything.
"""

# ruff: noqa: SIM905
from __future__ import annotations

import builtins
import copy
import faulthandler
import importlib.util
import io
import json
import operator
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any, NoReturn

from grader_files import Files
from grader_link import Link
from grader_values import BASES, FLATTEN, CannotCross, base_of

HERE = os.path.dirname(os.path.abspath(__file__))
# The exit code of a worker whose tests have ended.
FINISHED = 99
real_exit, real_print = os._exit, print
link: StudentSide


class Lent:
    """Stands for an object of the tests."""

    __slots__ = ("_name",)

    def __init__(self, name: str) -> None:
        object.__setattr__(self, "_name", name)

    def __repr__(self) -> str:
        return f"<the tests' {self._name}>"

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"`.{name}` of the tests' {self._name} is out of reach: what a test passes in is either plain data, or can"
            " only be called or iterated over"
        )

    def __setattr__(self, name: str, value: object) -> None:
        self.__getattr__(name)

    def __deepcopy__(self, memo: object = None) -> Lent:
        return self

    __copy__ = __deepcopy__


LENT_METHODS = {
    "__call__": lambda self, *arguments, **named: link.request("call", self, arguments, tuple(named.items())),
    "__iter__": lambda self: link.request("iter", self),
    "__next__": lambda self: link.request("next", self),
}


class Output(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, number: int) -> None:
        self.number = number
        self.buffer = Bytes(self)

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        link.hold(self.number, text)
        return len(text)

    def fileno(self) -> int:
        return self.number

    def reconfigure(self, **settings: object) -> None:
        pass


class Bytes(io.RawIOBase):
    def __init__(self, output: Output) -> None:
        self.output = output

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        self.output.write(bytes(content).decode(errors="replace"))
        return len(content)


class Input(io.TextIOBase):
    encoding = "utf-8"

    def read(self, size: int | None = -1) -> Any:
        return link.request("read", size)

    def readline(self, size: int | None = -1) -> Any:
        return link.request("readline", size)

    def __getattr__(self, name: str) -> Any:
        if name != "buffer":
            raise AttributeError(name)
        return InputBytes()


class InputBytes:
    def read(self, size: int = -1) -> Any:
        return link.request("read", size).encode()

    def readline(self, size: int = -1) -> Any:
        return link.request("readline", size).encode()

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.readline, b"")


def load(name: str, path: str, is_again: bool, search_path: tuple[str, ...]) -> object:
    sys.path[:0] = [folder for folder in search_path if folder not in sys.path]
    importlib.invalidate_caches()
    known = sys.modules.get(name)
    if not is_again and getattr(known, "__file__", None) == path:
        return known
    is_notebook = path.endswith(".ipynb")
    spec: Any = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = type(sys)(name) if is_notebook else importlib.util.module_from_spec(spec)
    try:
        if is_notebook:
            import grader_notebook

            module.__file__ = path
            link.cell_errors = grader_notebook.run(os.path.relpath(path), vars(module))
        else:
            spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    parent, _, child = name.rpartition(".")
    if parent in sys.modules:
        setattr(sys.modules[parent], child, module)
    return module


def finish(coroutine: Any) -> object:
    import asyncio

    if not link.loop:
        link.loop = asyncio.new_event_loop()
    return link.loop.run_until_complete(coroutine)


def exports(module: Any) -> tuple[str, ...]:
    public = (name for name, value in vars(module).items() if name[0] != "_" and not isinstance(value, type(sys)))
    return tuple(getattr(module, "__all__", public))


OPERATIONS: dict[str, Any] = {
    **vars(operator),
    "load": load,
    "finish": finish,
    "exports": exports,
    "cell errors": lambda: tuple((f"{type(it).__name__}: {it}", link.trace(it)) for it in link.cell_errors),
    "nothing": lambda: None,
    "call": lambda function, arguments, named: function(*arguments, **dict(named)),
    "enter": lambda value: type(value).__enter__(value),
    "exit": lambda value, error: type(value).__exit__(value, error and type(error), error, None),
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    **{name: getattr(builtins, name) for name in "getattr setattr delattr dir len iter next reversed repr str".split()},
    **{name: getattr(builtins, name) for name in "format hash bool int float complex bytes round divmod".split()},
}


class StudentSide(Link):
    def __init__(self, hello: dict[str, Any], files: Files) -> None:
        pipes = (os.open(f"{HERE}/{hello['name']}.{end}", mode) for end, mode in (("do", os.O_RDONLY), ("done", os.O_WRONLY)))
        super().__init__(-1, files, *pipes)
        self.to_ours = dict(zip(hello["roots"], files.roots))
        self.to_theirs = dict(zip(files.roots, hello["roots"]))
        self.held: list[list[Any]] = []
        self.held_size = 0
        self.output_lock = threading.RLock()
        self.unpatched: dict[str, Any] = {}
        self.files_read: set[str] = set()
        self.cell_errors: list[BaseException] = []
        self.last_iterator: Any = None
        self.loop: Any = None
        self.lent_kinds: dict[tuple[str, ...], type] = {}

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "sqlite3.connect"):
            self.files_read.update(filter(None, [self.files.inside(arguments[0])]))

    def write(self, line: str) -> None:
        with self.output_lock:
            try:
                super().write(translate(line, self.to_theirs))
            except BrokenPipeError:
                self.give_up(EOFError())

    def read(self) -> str:
        return translate(super().read(), self.to_ours)

    def hold(self, stream: int, text: str) -> None:
        with self.output_lock:
            if not self.held or self.held[-1][0] != stream:
                self.held.append([stream])
            self.held[-1].append(text)
            self.held_size += len(text) + 1
            if self.held_size > 1 << 14:
                self.release()

    def release(self) -> None:
        with self.output_lock:
            held, self.held, self.held_size = self.held, [], 0
            for stream, *texts in held:
                self.write(json.dumps([["print", [], [], {"printed": [stream, "".join(texts)]}], []]))

    def news(self) -> dict[str, Any]:
        self.release()
        read, self.files_read = self.files_read, set()
        return {"read": list(read), "files": self.files.changes()}

    def take_news(self, news: dict[str, Any]) -> None:
        self.files.apply(news["files"], lambda path: True)
        if "folder" in news and os.path.isdir(news["folder"]):
            os.chdir(news["folder"])
        sys.argv = news.get("argv", sys.argv)
        sys.setrecursionlimit(max(news.get("depth", 0), sys.getrecursionlimit()))
        for name, value in news.get("variables", ()):
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})
        if "random" in news:
            importlib.import_module("random").setstate(self.decode(news["random"]))
        for module, name, patch in news.get("patches", ()):
            owner, patch = importlib.import_module(module), self.decode(patch)
            original = self.unpatched.setdefault(f"{module}.{name}", getattr(owner, name))
            setattr(owner, name, patch or original)

    def give_up(self, error: BaseException) -> NoReturn:
        while isinstance(error, EOFError) and self.calls:
            # The tests were stopped during a call, and grader is about to ask where it is.
            signal.pause()
        if not isinstance(error, EOFError):
            real_print(f"grader: {error!r}", file=sys.__stderr__)
        real_exit(FINISHED if isinstance(error, EOFError) else 1)

    def perform(self, words: list[Any]) -> Any:
        if words[0] == "next":
            self.last_iterator = words[1]
        # A thread of the student's may have something to ask meanwhile.
        self.turn.release()
        try:
            return OPERATIONS[words[0]](*words[1:])
        finally:
            self.turn.acquire()

    def trace(self, error: BaseException) -> Any:
        import linecache

        frames, trace = [], error.__traceback__
        while trace:
            frames.append((trace.tb_frame.f_code.co_filename, trace.tb_lineno, trace.tb_frame.f_code.co_name))
            trace = trace.tb_next
        own = [it for it in frames if os.path.abspath(it[0]).startswith(self.files.roots[0]) and it[0][0] != "<"]
        return tuple((*frame, linecache.getline(*frame[:2]).strip()) for frame in own[-40:])

    def encode_object(self, value: Any, depth: int) -> Any:
        number, kind = self.numbers.get(id(value)), type(value)
        if number and (number > 0 or isinstance(value, (type, BaseException))):
            return ["known", number]
        if isinstance(value, type):
            return self.encode_class(value, depth)
        if isinstance(value, BaseException):
            names = ("filename", "filename2", "name") if kind.__module__ == "builtins" else tuple(vars(value))
            details = tuple((name, getattr(value, name)) for name in names if getattr(value, name, None) is not None)
            head = [self.encode(kind, depth + 1), self.remember(value, self.new_number())]
            return ["error", *head, self.encode((value.args, details, value.__cause__), depth + 1)]
        head = [self.encode(kind, depth + 1), number or self.remember(value, self.new_number())]
        base = base_of(kind)
        if base in FLATTEN:
            return ["flat", *head, self.encode(FLATTEN[base](value), depth + 1)]
        if base and id(value) not in self.link_numbers:
            return ["filled", *head, *self.encode_new_link(value, depth)]
        return ["object", *head, hash(value) if self.is_in_key else None]

    def encode_class(self, kind: type, depth: int) -> Any:
        bases = [self.encode(base, depth + 1) for base in kind.__bases__]
        own: dict[str, Any] = {}
        for base in reversed(kind.__mro__[:-1]):
            own.update({} if base in BASES.values() or issubclass(BaseException, base) else vars(base))
        names = [name for name, value in own.items() if value is not None and isinstance(name, str)]
        doc = kind.__doc__ if isinstance(kind.__doc__, str) else None
        number = self.remember(kind, self.new_number())
        return ["class", number, str(kind.__module__), kind.__name__, doc, bases, names]

    def decode_object(self, tag: str, parts: list[Any], depth: int) -> Any:
        if tag == "known":
            return self.objects[parts[0]]
        if tag == "builtin":
            return getattr(builtins, parts[0])
        if tag == "error":
            kind, arguments = getattr(builtins, parts[1], CannotCross), self.decode(parts[2], depth + 1)
            made = kind.__new__(kind, *arguments)
            made.args = arguments
        else:
            methods = tuple(parts[2])
            if methods not in self.lent_kinds:
                self.lent_kinds[methods] = type("Lent", (Lent,), {name: LENT_METHODS[name] for name in methods})
            made = self.lent_kinds[methods](parts[1])
        self.remember(made, parts[0])
        return made


def translate(line: str, folders: dict[str, str]) -> str:
    """The two sides have their work and temporary folders at different paths."""
    if not any(folder in line for folder in folders):
        return line
    pattern = "|".join(map(re.escape, sorted(folders, key=len, reverse=True)))
    return re.sub(rf"(?:{pattern})(?!\w)", lambda found: folders[found[0]], line)


def exit_with_trace(code: int) -> NoReturn:
    if os.getpid() == worker:
        faulthandler.dump_traceback(2, all_threads=False)
    real_exit(code)


def show_generator(*_: object) -> NoReturn:
    """One that never ends is mostly suspended, and so on no stack."""
    frame = getattr(link.last_iterator, "gi_frame", None)
    if frame:
        place = f'File "{frame.f_code.co_filename}", line {frame.f_lineno} in {frame.f_code.co_name}'
        os.write(2, f"Stack (most recent call first):\n  {place}\n".encode())
    real_exit(1)


def work(hello: dict[str, Any]) -> NoReturn:
    global link, worker
    link, worker = StudentSide(hello, Files(os.getcwd())), os.getpid()
    sys.addaudithook(link.files.hear)
    if hello["is_recording"]:
        sys.addaudithook(link.hear)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGUSR1, show_generator)
    faulthandler.enable(2)
    faulthandler.register(signal.SIGUSR1, 2, chain=True)
    vars(sys).update(stdin=Input(), stdout=Output(1), stderr=Output(2))
    vars(builtins).update(input=lambda *prompt: link.request("input", *map(str, prompt)))
    vars(os).update(_exit=exit_with_trace)
    with link.turn:
        while True:
            link.answer(link.receive()[1])


def end_like_a_worker(*_: object) -> None:
    """So that the sandbox's report tells how it ended."""
    for pid in list(workers):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended and os.WIFSIGNALED(status):
            os.kill(os.getpid(), os.WTERMSIG(status))
        if ended and os.WEXITSTATUS(status) != FINISHED:
            real_exit(os.WEXITSTATUS(status))
        if ended:
            workers.remove(pid)


def serve() -> None:
    signal.signal(signal.SIGCHLD, end_like_a_worker)
    with open(os.open(f"{HERE}/door", os.O_RDWR), "rb") as door:
        for line in door:
            if line == b"where\n":
                for pid in workers.copy():
                    os.kill(pid, signal.SIGUSR1)
                continue
            hello = json.loads(line)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
            pid = os.fork()
            workers.extend([pid] if pid else [])
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
            if not pid and hello["python"] != sys.executable:
                os.execv(hello["python"], [hello["python"], __file__, line.decode()])
            if not pid:
                work(hello)


workers: list[int] = []
worker = 0
if __name__ == "__main__":
    # A student's file may be run as `__main__`, and Python would then clear this module.
    sys.modules["grader_student"] = sys.modules["__main__"]
    work(json.loads(sys.argv[1])) if sys.argv[1:] else serve()
