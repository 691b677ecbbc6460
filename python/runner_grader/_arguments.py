"""Turns Python's values into `runner`'s command line and input. `runner` itself checks what they say."""

from __future__ import annotations

import os
from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import IO

    from typing_extensions import TypeAlias

    Word: TypeAlias = "str | bytes | os.PathLike[str]"
    Paths: TypeAlias = "Word | Iterable[Word]"
    Time: TypeAlias = "float | str | timedelta"
    Size: TypeAlias = "int | str"
    Input: TypeAlias = "str | bytes | os.PathLike[str] | IO[bytes] | IO[str] | None"


def option(name: str, value: Word | Time | None) -> list[str]:
    """One word at most, so that a value which starts with a dash stays a value."""
    if value is None:
        return []
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, (int, float)):
        # `runner` reads no exponent, and True must not pass for 1.
        value = f"{value:f}" if isinstance(value, float) else str(value)
    return [f"--{name}={os.fsdecode(value)}"]


def paths(name: str, values: Paths) -> list[str]:
    if isinstance(values, (str, bytes, os.PathLike)):
        values = [values]
    return [f"--{name}={os.fsdecode(value)}" for value in values]


def variables(env: Mapping[str, Word | None]) -> list[str]:
    if not isinstance(env, Mapping):
        raise TypeError('env must be a dictionary, such as {"NAME": "value"}')
    words = []
    for name, value in env.items():
        if "=" in name:
            raise ValueError(f"the name of an environment variable cannot contain '=': {name!r}")
        words += option("env", name if value is None else f"{name}={os.fsdecode(value)}")
    return words


def command(words: Iterable[Word] | os.PathLike[str]) -> list[str]:
    # Taken for a program's name, a line of shell would fail as if the student's program were missing.
    if isinstance(words, (str, bytes)):
        raise TypeError(f"the command must be a list of words. To run a line of shell, pass ['sh', '-c', {words!r}]")
    listed: list[Word] = [words] if isinstance(words, os.PathLike) else list(words)
    if not listed:
        raise ValueError("the command is empty")
    # Path("./a.out") drops its dot, and would be looked for on PATH.
    if isinstance(listed[0], os.PathLike):
        listed[0] = os.path.join(".", os.fsdecode(listed[0]))
    return [os.fsdecode(word) for word in listed]


def input_bytes(stdin: object) -> bytes:
    if stdin is None:
        return b""
    # A file object is read here, because it may have read ahead of its position, or have no descriptor.
    data = stdin.read() if hasattr(stdin, "read") else stdin
    if not isinstance(data, (str, bytes, bytearray)):
        raise TypeError(f"stdin must be text, bytes, a Path or an open file, not {stdin!r}")
    return data.encode() if isinstance(data, str) else bytes(data)
