"""Stands in for gradescope-utils' decorators. They leave the marks that `grader` reads."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    Case = Callable[..., Any]
    Decorator = Callable[[Case], Case]

__all__ = ["hide_errors", "leaderboard", "number", "partial_credit", "tags", "visibility", "weight"]


def _marking(**marks: object) -> Decorator:
    def decorate(case: Case) -> Case:
        for name, value in marks.items():
            setattr(case, f"__{name}__", value)
        return case

    return decorate


def _reporting(result: str, **marks: object) -> Decorator:
    """The case gets the argument `set_RESULT`, a function that leaves one more mark."""

    def decorate(case: Case) -> Case:
        @functools.wraps(case)
        def with_setter(*arguments: Any, **named: Any) -> Any:
            named[f"set_{result}"] = functools.partial(setattr, with_setter, f"__{result}__")
            return case(*arguments, **named)

        return _marking(**marks)(with_setter)

    return decorate


def weight(val: float) -> Decorator:
    return _marking(weight=val)


def number(val: object) -> Decorator:
    return _marking(number=str(val))


def visibility(val: str) -> Decorator:
    return _marking(visibility=val)


def hide_errors(val: str = "Test failed") -> Decorator:
    return _marking(hide_errors=val)


def tags(*names: str) -> Decorator:
    return _marking(tags=names)


def leaderboard(column_name: str, sort_order: str = "desc") -> Decorator:
    return _reporting("leaderboard_value", leaderboard_column=column_name, leaderboard_sort_order=sort_order)


def partial_credit(weight: float) -> Decorator:
    return _reporting("score", weight=weight)
