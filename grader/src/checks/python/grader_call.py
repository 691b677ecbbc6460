"""Loads a student's module, makes one call, and writes down what came of it. It is never told what is expected.

It starts once for each test, so it imports only what Python has loaded or built in. That also leaves nothing for a
student's file to shadow.
"""

# Its job is to run the student's code, and to outlive whatever that raises.
# ruff: noqa: S102, BLE001

from __future__ import annotations

import faulthandler
import gc
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
CALL = "<call>"
# Those of support/literal, less room for the word in front of a record.
MOST_BYTES = (8 << 20) - 16
MOST_DEPTH = 200
# Writing an integer in decimal takes quadratic time.
MOST_BITS = 1 << 20


class Refusal(Exception):
    """Its text is for the student."""


class Writer:
    """Writes plain data as a literal. It uses the built-in types' own methods, so a subclass has no say."""

    def __init__(self) -> None:
        self.room = MOST_BYTES

    def write(self, value: Any, depth: int = 0) -> str:
        if depth > MOST_DEPTH:
            raise Refusal(f"a value that contains itself, or is nested more than {MOST_DEPTH} deep")
        kind, room = type(value), self.room
        if value is None or kind is bool:
            text = repr(value)
        elif issubclass(kind, int):
            if int.bit_length(value) > MOST_BITS:
                raise Refusal("an integer that is too large to compare")
            text = int.__repr__(value)
        elif issubclass(kind, str):
            text = str.__repr__(value)
        elif issubclass(kind, float):
            text = float.__repr__(value)
        elif issubclass(kind, complex):
            text = complex.__repr__(value).strip("()")
        elif issubclass(kind, (bytes, bytearray)):
            text = repr(bytes(memoryview(value)))
        elif issubclass(kind, dict):
            pairs = [f"{self.write(key, depth + 1)}:{self.write(it, depth + 1)}" for key, it in dict.items(value)]
            text = "{" + ",".join(pairs) + "}"
        elif issubclass(kind, list):
            text = "[" + self.items(list.__iter__(value), depth) + "]"
        elif issubclass(kind, tuple):
            text = "(" + self.items(tuple.__iter__(value), depth) + ")"
        elif issubclass(kind, (set, frozenset)):
            items = self.items(set.__iter__(value) if issubclass(kind, set) else frozenset.__iter__(value), depth)
            text = "{" + items + "}" if items else "set()"
        else:
            plain = without_numpy(value)
            text = f"<{kind.__name__[:80]!r}>" if type(plain) is kind else self.write(plain, depth)
        self.room = room - len(text.encode())
        if self.room < 0:
            raise Refusal("a value that is too large to compare")
        return text

    def items(self, values: Any, depth: int) -> str:
        return "".join([self.write(it, depth + 1) + "," for it in values])


def without_numpy(value: Any) -> Any:
    numpy = sys.modules.get("numpy")
    if numpy and issubclass(type(value), numpy.ndarray):
        if value.size > MOST_BYTES // 2:
            raise Refusal("an array that is too large to compare")
        return numpy.ndarray.tolist(value)
    if numpy and issubclass(type(value), numpy.generic):
        return numpy.generic.item(value)
    return value


class Scope(dict):  # type: ignore[type-arg]
    """The call's variables. It reads the module's as they are now, and replaces none of them."""

    def __init__(self, path: str) -> None:
        self.name, extension = os.path.splitext(os.path.basename(path))
        # A notebook that is named after a library must still be able to import it.
        self.module = type(sys)("__notebook__" if extension == ".ipynb" else self.name)

    def __missing__(self, name: str) -> Any:
        if name == self.name:
            return vars(self.module).get(name, self.module)
        return vars(self.module)[name]


def describe(error: BaseException) -> dict[str, Any]:
    places = []
    trace = error.__traceback__
    while trace:
        code = trace.tb_frame.f_code
        places.append((code.co_filename, trace.tb_lineno or 0, code.co_name))
        trace = trace.tb_next
    try:
        text = str(error)
    except Exception:
        text = ""
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno or 0, ""))
        text = error.msg
    classes = [kind.__name__ for kind in type(error).__mro__]
    return {"classes": classes, "text": text[:1000], "places": places[::-1][:1000]}


def load(path: str, module: ModuleType) -> list[BaseException]:
    """Returns the errors of a notebook's cells."""
    if not os.path.isfile(path):
        raise Refusal(f"There is no file {path} in the submission.")
    is_notebook = path.endswith(".ipynb")
    if is_notebook:
        import grader_notebook
    module.__file__ = os.path.abspath(path)
    module.__package__ = os.path.dirname(path).replace("/", ".")
    sys.path[:] = [os.path.dirname(module.__file__), os.getcwd()] + [it for it in sys.path if it != HERE]
    sys.argv = [path]
    sys.modules[module.__name__] = module
    if is_notebook:
        try:
            return grader_notebook.run(path, vars(module))
        except grader_notebook.NotANotebook as error:
            raise Refusal(str(error)) from None
    with open(path, "rb") as file:
        source = file.read()
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return []


def load_quietly(path: str, module: ModuleType) -> list[BaseException]:
    """It has no input, and its output is lost. Streams that the module keeps hold of work again afterwards."""
    stdin, stdout, nothing = os.dup(0), os.dup(1), os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    # Descriptor 2 stays, for the account of a crash.
    sys.stderr = open(nothing, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    streams = [sys.stdout, sys.stderr]
    try:
        return load(path, module)
    finally:
        for stream in [*streams, sys.stdout]:
            try:
                stream.flush()
            except (AttributeError, ValueError):
                pass
        os.dup2(stdin, 0)
        os.dup2(stdout, 1)
        os.dup2(2, nothing)


def names(scope: Scope, error: BaseException) -> list[str]:
    """What may have been meant, where a name or an attribute is missing."""
    found = list(vars(scope.module))
    if isinstance(error, AttributeError):
        classes = [it for it in vars(scope.module).values() if isinstance(it, type)]
        for owner in [*scope.values(), *classes]:
            found += getattr(owner, "__dict__", ())
    return [name for name in found if isinstance(name, str)][:2000]


def attempt(path: str, report: dict[str, Any]) -> str:
    """Fills in `report`, and returns the value as a literal."""
    with open(os.path.join(HERE, "call"), encoding="utf-8") as file:
        set_up, _, last = file.read().rpartition("\0")
    scope = Scope(path)
    try:
        report["stage"] = "compiling"
        first_code = compile(set_up, CALL, "exec", dont_inherit=True)
        try:
            last_code = compile(last, CALL, "eval", dont_inherit=True)
        except SyntaxError:
            last_code = compile(last, CALL, "exec", dont_inherit=True)
        report["stage"] = "loading"
        report["cells"] = [describe(error) for error in load_quietly(path, scope.module)[:20]]
        report["stage"] = "setting_up"
        exec(first_code, scope)
        report["stage"] = "calling"
        value = eval(last_code, scope)
        report["stage"] = "writing"
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 5 * MOST_DEPTH))
        if hasattr(sys, "set_int_max_str_digits"):
            sys.set_int_max_str_digits(0)
        return Writer().write(value)
    except Refusal as refusal:
        report["refusal"] = str(refusal)
    except BaseException as error:
        report["error"] = describe(error)
        report["names"] = names(scope, error)
    return "None"


def main() -> int:
    faulthandler.enable()
    # Python ends sooner if its last collections pass over its own objects.
    gc.freeze()
    sys.dont_write_bytecode = True
    report: dict[str, Any] = {}
    # Opened first, since the call may replace `open`, or use up the descriptors.
    with open(os.path.join(HERE, "outcome"), "wb") as outcome:
        value = attempt(sys.argv[1], report)
        outcome.write(f"{report!r}\n{value}".encode())
    # An error may be the machine's, such as a missing library, and this has the reference tried too.
    return int("error" in report or bool(report.get("cells")))


if __name__ == "__main__":
    sys.exit(main())
