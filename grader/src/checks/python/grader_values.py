"""Plain data as JSON, between the tests and the student's code. The other side chooses no code that runs here.

A list, dict or the like that has crossed is linked to its copy for as long as both sides hold it: each message carries
the changes to such containers.
"""

from __future__ import annotations

import collections
import io
import operator
import sys
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable
from importlib import import_module
from itertools import chain
from typing import Any

MOST_DEPTH = 200
# Every message compares the linked containers with their last state, so only this many items stay linked between calls.
MOST_LINKED = 5000
SCALARS = frozenset({type(None), bool, float, str})
JSON_SCALARS = SCALARS | {int}
CONTAINERS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (list, dict, set, bytearray)
    + (collections.deque, collections.OrderedDict, collections.Counter, collections.defaultdict)
}
# Each makes the plain value of a subclass's instance, and calls nothing that the subclass defines.
FLATTEN: dict[type, Callable[[Any], Any]] = {
    int: int.__index__,
    float: float.__float__,
    str: str.__str__,
    bytes: lambda value: bytes(memoryview(value)),
    complex: lambda value: complex.__pos__(value),
    tuple: lambda value: tuple(tuple.__iter__(value)),
    frozenset: lambda value: frozenset(frozenset.__iter__(value)),
}
BASES: dict[str, Any] = {**CONTAINERS, **{kind.__name__: kind for kind in FLATTEN}}
BASE_TYPES = frozenset(BASES.values())
# Files in memory are data too, though their subclasses are not.
STREAMS = (io.StringIO, io.BytesIO)
CONTAINERS.update({kind.__name__: kind for kind in STREAMS})


class CannotCross(Exception):
    """Something that cannot pass between the tests and the student's code."""


def fields(*names: str) -> Callable[[Any], list[Any]]:
    return lambda value: [getattr(value, name) for name in names]


def made_by(module: str, name: str) -> Callable[..., Any]:
    return lambda *parts: getattr(import_module(module), name)(*parts)


def named_tuple(name: str, names: tuple[str, ...], *items: object) -> object:
    make: Any = collections.namedtuple
    return make(name, names, rename=True)(*items)


CLOCK = ("hour", "minute", "second", "microsecond", "tzinfo")
# For each type that cannot change: how to take a value apart, and how to put it together.
VALUES: dict[str, tuple[Callable[[Any], Any], Callable[..., Any]]] = {
    "builtins.int": (lambda value: [hex(value)], lambda text: int(text, 16)),
    "builtins.bytes": (lambda value: [b2a_base64(value).decode()], a2b_base64),
    "builtins.tuple": (list, lambda *items: items),
    "builtins.frozenset": (list, lambda *items: frozenset(items)),
    "builtins.complex": (fields("real", "imag"), complex),
    "builtins.range": (fields("start", "stop", "step"), range),
    "builtins.slice": (fields("start", "stop", "step"), slice),
    "builtins.ellipsis": (fields(), lambda: ...),
    "builtins.NotImplementedType": (fields(), lambda: NotImplemented),
    "builtins.dict_keys": (list, lambda *keys: dict.fromkeys(keys).keys()),
    "builtins.dict_values": (list, lambda *values: dict(enumerate(values)).values()),
    "builtins.dict_items": (list, lambda *items: dict(items).items()),
    "builtins.mappingproxy": (lambda value: list(value.items()), lambda *items: type(type.__dict__)(dict(items))),
    "namedtuple": (lambda value: [type(value).__name__, value._fields, *value], named_tuple),
    "fractions.Fraction": (fields("numerator", "denominator"), made_by("fractions", "Fraction")),
    "decimal.Decimal": (lambda value: [str(value)], made_by("decimal", "Decimal")),
    "datetime.date": (fields("year", "month", "day"), made_by("datetime", "date")),
    "datetime.time": (fields(*CLOCK), made_by("datetime", "time")),
    "datetime.datetime": (fields("year", "month", "day", *CLOCK), made_by("datetime", "datetime")),
    "datetime.timedelta": (fields("days", "seconds", "microseconds"), made_by("datetime", "timedelta")),
    "datetime.timezone": (lambda value: value.__getinitargs__(), made_by("datetime", "timezone")),
    "zoneinfo.ZoneInfo": (fields("key"), made_by("zoneinfo", "ZoneInfo")),
    "pathlib.PosixPath": (lambda value: [value.__fspath__()], made_by("pathlib", "Path")),
    "uuid.UUID": (fields("hex"), made_by("uuid", "UUID")),
}


def base_of(kind: type) -> Any:
    """The built-in type of plain data from which it is derived, if there is one."""
    return kind if kind in STREAMS else next((base for base in kind.__mro__ if base in BASE_TYPES), None)


def items_of(container: Any) -> list[Any]:
    base = base_of(type(container))
    if base is None:
        return [import_module("grader_tables").state(container)]
    if base in STREAMS:
        return [] if container.closed else [container.getvalue(), container.tell()]
    if issubclass(base, dict):
        return list(chain.from_iterable(base.items(container)))
    return list(base.__iter__(container))


def rewrite(stream: Any, items: list[Any]) -> None:
    if not items:
        stream.close()
        return
    stream.seek(0)
    stream.truncate()
    stream.write(items[0])
    stream.seek(items[1])


def fill(container: Any, items: list[Any]) -> None:
    base = base_of(type(container))
    if base in STREAMS:
        return rewrite(container, items)
    base.clear(container)
    if issubclass(base, dict):
        for key, value in zip(items[::2], items[1::2]):
            base.__setitem__(container, key, value)
    else:
        (set.update if base is set else base.extend)(container, items)


class Values:
    """One side's half. `sign` is 1 on one side and -1 on the other, so that their numbers differ."""

    def __init__(self, sign: int) -> None:
        self.sign, self.count = sign, 0
        # Each container, and its items when it last crossed.
        self.linked: dict[int, list[Any]] = {}
        self.link_numbers: dict[int, int] = {}
        self.linked_size = 0
        # The objects that stay on one side, or what stands for them.
        self.objects: dict[int, Any] = {}
        self.numbers: dict[int, int] = {}
        self.is_in_key = False

    def encode_object(self, value: Any, depth: int) -> Any:
        raise NotImplementedError

    def decode_object(self, tag: str, parts: list[Any], depth: int) -> Any:
        raise NotImplementedError

    def tables(self) -> Any:
        return import_module("grader_tables")

    def new_number(self) -> int:
        self.count += 1
        return self.count * self.sign

    def remember(self, value: Any, number: int) -> int:
        self.objects[number], self.numbers[id(value)] = value, number
        return number

    def forget_since(self, count: int) -> None:
        """Takes back the numbers of a message that was never sent."""
        for number in range((count + 1) * self.sign, (self.count + 1) * self.sign, self.sign):
            self.unlink(number)
            if number in self.objects:
                del self.numbers[id(self.objects.pop(number))]

    def link(self, container: Any, number: int, items: list[Any]) -> None:
        self.linked_size += len(items) - (len(self.linked[number][1]) if number in self.linked else -10)
        self.linked[number], self.link_numbers[id(container)] = [container, items], number

    def unlink(self, number: int) -> None:
        if number in self.linked:
            container, items = self.linked.pop(number)
            self.link_numbers.pop(id(container), None)
            self.linked_size -= len(items) + 10

    def encode(self, value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if kind in SCALARS or kind is int and value.bit_length() < 64:
            return value
        if depth > MOST_DEPTH:
            raise CannotCross(f"A value that is nested more than {MOST_DEPTH} deep cannot be passed on.")
        if id(value) in self.numbers:
            return self.encode_object(value, depth)
        if id(value) in self.link_numbers:
            return ["linked", self.link_numbers[id(value)]]
        if CONTAINERS.get(kind.__name__) is kind:
            setting = value.maxlen if kind is collections.deque else getattr(value, "default_factory", None)
            return ["container", kind.__name__, self.encode(setting, depth + 1), *self.encode_new_link(value, depth)]
        package = str(kind.__module__).partition(".")[0]
        name = f"{package}.{kind.__name__}"
        if name in VALUES:
            return self.encode_as(name, value, depth)
        if package in ("numpy", "pandas"):
            tables = self.tables()
            if tables.can_change(value):
                return ["table", *self.encode_new_link(value, depth)]
            parts = tables.take_apart(value)
            if parts:
                return ["cell", self.encode(parts, depth + 1)]
        return self.encode_object(value, depth)

    def encode_as(self, name: str, value: Any, depth: int) -> Any:
        return [name, self.encode_all(list(VALUES[name][0](value)), depth, keys=int(name == "builtins.frozenset"))]

    def encode_all(self, items: list[Any], depth: int, keys: int = 0) -> list[Any]:
        """Every item is a key if `keys` is 1, and every other if it is 2."""
        kinds = set(map(type, items))
        if kinds <= SCALARS or kinds == {int} and max(max(items), -min(items)).bit_length() < 64:
            return items
        encoded, was_in_key = [], self.is_in_key
        try:
            for index, item in enumerate(items):
                self.is_in_key = was_in_key or keys > 0 and index % keys == 0
                encoded.append(self.encode(item, depth + 1))
        finally:
            self.is_in_key = was_in_key
        return encoded

    def encode_new_link(self, container: Any, depth: int) -> list[Any]:
        return self.encode_link(container, self.new_number(), items_of(container), depth)

    def encode_link(self, container: Any, number: int, items: list[Any], depth: int) -> list[Any]:
        self.link(container, number, items)
        if base_of(type(container)) is None:
            return [number, self.encode(self.tables().take_apart(container), depth + 1)]
        return [number, self.encode_all(items, depth, 2 if isinstance(container, dict) else isinstance(container, set))]

    def decode(self, data: Any, depth: int = 0) -> Any:
        if type(data) in JSON_SCALARS:
            return data
        if depth > MOST_DEPTH + 1:
            raise ValueError("it is nested too deeply")
        tag, *parts = data
        if tag in VALUES:
            return VALUES[tag][1](*self.decode_all(parts[0], depth))
        if tag == "linked":
            return self.linked[parts[0]][0]
        if tag == "container":
            kind, setting = CONTAINERS[parts[0]], self.decode(parts[1], depth + 1)
            container: Any = kind(maxlen=setting) if kind is collections.deque else kind()
            if kind is collections.defaultdict:
                container.default_factory = setting
            return self.decode_link(container, parts[2], parts[3], depth)
        if tag in ("table", "cell"):
            table = self.tables().put_together(self.decode(parts[-1], depth + 1))
            if tag == "table":
                self.link(table, parts[0], items_of(table))
            return table
        return self.decode_object(tag, parts, depth)

    def decode_all(self, items: list[Any], depth: int) -> list[Any]:
        if set(map(type, items)) <= JSON_SCALARS:
            return list(items)
        return [self.decode(item, depth + 1) for item in items]

    def decode_link(self, container: Any, number: int, items: Any, depth: int) -> Any:
        if number not in self.linked:
            self.link(container, number, [])
        if base_of(type(container)) is None:
            self.tables().assign(container, self.decode(items, depth + 1))
        else:
            fill(container, self.decode_all(items, depth))
        self.link(container, number, items_of(container))
        return container

    def changes(self) -> list[Any]:
        changed = []
        for number, (container, before) in list(self.linked.items()):
            now = items_of(container)
            is_same = operator.is_ if base_of(type(container)) in BASE_TYPES else operator.eq
            if len(now) != len(before) or not all(map(is_same, now, before)):
                changed.append(self.encode_link(container, number, now, 0))
        return changed

    def let_go(self, is_between_calls: bool) -> list[int]:
        """Unlinks what nothing else on this side holds, and then the largest, if there is too much."""
        gone = []
        for number in list(self.linked):
            if sys.getrefcount(self.linked[number][0]) <= 2:
                self.unlink(number)
                gone.append(number)
        if is_between_calls and self.linked_size > MOST_LINKED:
            by_size = sorted(self.linked, key=lambda number: (len(self.linked[number][1]), -abs(number)))
            while self.linked_size > MOST_LINKED:
                gone.append(by_size.pop())
                self.unlink(gone[-1])
        return gone
