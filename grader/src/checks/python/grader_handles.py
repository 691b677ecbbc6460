"""What stands for the student's classes and objects among the tests, and which operations they pass on.

The rule is that the student's code must never judge a result, nor see what it is compared with.
"""

# ruff: noqa: SIM905
from __future__ import annotations

import os
import sys
import types
from collections.abc import Callable
from typing import Any, Protocol

from grader_values import BASES, CannotCross, base_of

# No others, since libraries take some for promises: numpy reads memory where `__array_interface__` points.
SPECIAL_ATTRIBUTES = frozenset(
    f"__{name}__"
    for name in "name qualname module doc dict slots annotations code defaults kwdefaults wrapped func self version author"
    " members dataclass_fields abstractmethods isabstractmethod match_args".split()
)
ONE_SIDED = "len iter next reversed repr str format bool int float complex bytes round index neg pos abs invert".split()
ONE_SIDED += "getitem setitem delitem enter".split()
ARITHMETIC = "add sub mul matmul truediv floordiv mod pow lshift rshift and or xor".split()
# Methods of plain data and of frames whose argument may be the expected value.
JUDGING_METHODS = frozenset(
    "startswith endswith count index find rfind replace issubset issuperset isdisjoint difference symmetric_difference"
    " intersection equals compare eq ne isin between sub subtract is_close isclose".split()
)
# `inspect` recognises these by `__class__`.
LOOKALIKES = {
    kind.__name__: kind
    for kind in (types.FunctionType, types.MethodType, types.CodeType, types.GeneratorType, types.ModuleType, property)
}


class Connection(Protocol):
    is_decoding: bool
    hashes: dict[int, int]

    def request(self, *operation: Any) -> Any: ...
    def allows(self, use: str) -> bool: ...
    def note(self, sentence: str) -> None: ...
    def place(self) -> str: ...


link: Connection


def use(connection: Connection) -> None:
    global link
    link = connection


def is_handle(value: object) -> bool:
    return isinstance(type(value), StudentClass) or type(value) is StudentClass


def is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def attribute(owner: object, name: str) -> Any:
    # The frameworks look for marks, fixtures, plugins and cases on whatever they import.
    if is_special(name) and name not in SPECIAL_ATTRIBUTES or name.lstrip("_").startswith(("pytest", "load_tests")):
        raise AttributeError(name)
    found = link.request("getattr", owner, name)
    if name == "_field_type" and "dataclasses" in sys.modules:
        # `fields`, `asdict` and `astuple` pass over each field whose marker is not this very object.
        return vars(sys.modules["dataclasses"])["_FIELD" if found.name == "_FIELD" else "_FIELD_CLASSVAR"]
    return found


def call(function: object, /, *arguments: object, **named: object) -> Any:
    return link.request("call", function, arguments, tuple(named.items()))


def refusal(value: object, operation: str) -> TypeError:
    return TypeError(f"The test expects plain data for `{operation}`, but your code gave an object of type {type(value).__name__}")


def equals(self: object, other: object) -> Any:
    if self is other or link.is_decoding:
        return self is other
    if not is_handle(other):
        if other is not None:
            link.note(
                f"An object of type {type(self).__name__} never equals a plain value, whatever its `__eq__` says, because"
                " the tests run apart from it."
            )
        return NotImplemented
    return link.request("eq", self, other) is True and not equals_anything(self)


def equals_anything(value: object) -> bool:
    try:
        return link.request("eq", value, os.urandom(8).hex()) is True
    except Exception:  # noqa: BLE001
        return False


def differs(self: object, other: object) -> Any:
    verdict = equals(self, other)
    return verdict if verdict is NotImplemented else not verdict


def contains(self: Any, item: object) -> bool:
    if is_handle(item) or link.allows(f"in at {link.place()}"):
        return bool(link.request("contains", self, item))
    return any(item is member or item == member for member in self)


def two_sided(name: str, is_reflected: bool = False) -> Callable[[object, object], Any]:
    """`abs(result - expected) < 0.001` must not let the student subtract, unless the reference had to."""

    def method(self: object, other: object) -> Any:
        if not is_handle(other) and not link.allows(f"{name} at {link.place()}"):
            raise refusal(self, name)
        operation = name if name == "divmod" else f"__{name}__"
        return link.request(operation, *((other, self) if is_reflected else (self, other)))

    return method


def one_sided(name: str) -> Callable[..., Any]:
    return lambda self, *arguments: link.request(name, self, *arguments)


def get_attribute(self: Any, name: str) -> Any:
    kind = type(self)
    if name == "__class__":
        return kind._grader_lookalike or kind
    is_local = name not in SPECIAL_ATTRIBUTES if is_special(name) else name in kind._grader_local
    if is_local:
        return object.__getattribute__(self, name)
    found = attribute(self, name)
    if name in JUDGING_METHODS and is_handle(found) and callable(found) and not link.allows(f"method {name}"):
        base = base_of(kind)
        if not hasattr(base, name):
            raise refusal(self, f".{name}()")
        return getattr(base, name).__get__(self)
    return found


def set_attribute(self: Any, name: str, value: object) -> None:
    if is_special(name) and isinstance(self, BaseException):
        BaseException.__setattr__(self, name, value)
    else:
        link.request("setattr", self, name, value)


ALWAYS: dict[str, Any] = {
    "__getattribute__": get_attribute,
    "__setattr__": set_attribute,
    "__delattr__": one_sided("delattr"),
    "__dir__": one_sided("dir"),
    "__repr__": one_sided("repr"),
    "__str__": one_sided("str"),
    "__copy__": one_sided("copy"),
    "__deepcopy__": lambda self, memo: link.request("deepcopy", self),
}
# An instance of a subclass of `str`, `list` and so on compares as the plain value that it holds.
UNLESS_PLAIN: dict[str, Any] = {
    "__eq__": equals,
    "__ne__": differs,
    "__hash__": lambda self: link.hashes[id(self)] if link.is_decoding else link.request("hash", self),
}
IF_DEFINED: dict[str, Any] = {
    "__call__": call,
    "__contains__": contains,
    "__exit__": lambda self, kind, error, trace: link.request("exit", self, error),
    **{f"__{name}__": one_sided(name) for name in ONE_SIDED},
    **{f"__{name}__": two_sided(name) for name in [*ARITHMETIC, "divmod", "lt", "le", "gt", "ge"]},
    **{f"__i{name}__": two_sided(f"i{name}") for name in ARITHMETIC},
    **{f"__r{name}__": two_sided(name, is_reflected=True) for name in ARITHMETIC},
}


class StudentClass(type):
    def __new__(cls, name: str, *_: object) -> Any:
        raise CannotCross(f"The tests' class {name} cannot be derived from a class of the student's.")

    __call__ = call
    __getattr__ = attribute
    __setattr__ = one_sided("setattr")
    __delattr__ = one_sided("delattr")
    __dir__ = one_sided("dir")
    # For an `Enum`.
    __iter__ = one_sided("iter")
    __len__ = one_sided("len")
    __getitem__ = one_sided("getitem")

    def __bool__(cls) -> bool:
        return True


def known_class(module: str, name: str) -> type | None:
    """The tests' own copy of a built-in type or of a library's exception."""
    if module in ("builtins", "collections") and name in BASES:
        return BASES[name]  # type: ignore[no-any-return]
    found = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    if not isinstance(found, type) or is_handle(found):
        return None
    # Some of a framework's exceptions end a case without failing it.
    is_frameworks = found.__module__.partition(".")[0] in ("unittest", "_pytest")
    is_frameworks = is_frameworks or any(base.__name__ == "OutcomeException" for base in found.__mro__)
    return found if found in (object, bool) or issubclass(found, BaseException) and not is_frameworks else None


def make_class(module: str, name: str, doc: str | None, bases: list[type], names: list[str]) -> type:
    plain = next(filter(None, map(base_of, bases)), None)
    is_error = any(issubclass(base, BaseException) for base in bases)
    local = frozenset(dir(plain or BaseException) if plain or is_error else ())
    space = {
        **ALWAYS,
        **({} if plain or is_error else UNLESS_PLAIN),
        **{key: IF_DEFINED[key] for key in names if key in IF_DEFINED and key not in (local if plain else ())},
        "__module__": str(module),
        "__doc__": doc and str(doc),
        "_grader_local": local - set(names),
        "_grader_lookalike": LOOKALIKES.get(name) if module == "builtins" and not plain else None,
    }
    return type.__new__(StudentClass, name, tuple(bases), space)
