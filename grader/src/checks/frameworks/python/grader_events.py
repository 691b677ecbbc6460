"""What the plugins for pytest and unittest share: the chosen cases, and the events that tell `grader` of each."""

from __future__ import annotations

import json
import os
import sys
from typing import Any

KEPT = 16_000
# Taken before a framework captures the output.
STREAM = os.fdopen(os.dup(1), "w")
HERE = os.path.dirname(os.path.abspath(__file__))

with open(os.path.join(HERE, "chosen.json"), encoding="utf-8") as listing:
    CHOSEN: list[str] | None = json.load(listing)


def send(kind: str, content: object) -> None:
    STREAM.write("@grader-event " + json.dumps({kind: content}, default=str) + "\n")
    STREAM.flush()


def cut(text: str) -> str:
    """Its start and its end, with nothing that JSON's readers refuse."""
    text = text if len(text) <= 2 * KEPT else text[:KEPT] + "\n...\n" + text[-KEPT:]
    return text.encode(errors="replace").decode()


def start(name: str, function: object, suffix: str = "") -> None:
    """The marks are those that gradescope-utils' decorators set."""

    def mark(key: str) -> Any:
        return getattr(function, f"__{key}__", None)

    title = (mark("doc") or "").strip().split("\n")[0].strip() if function else ""
    column = mark("leaderboard_column")
    visibility = mark("visibility")
    case = {
        "id": name,
        "title": title + suffix if title else None,
        "weight": None if mark("weight") is None else max(float(mark("weight")), 0),
        "visibility": visibility if visibility in (None, "visible", "after_due_date", "after_published") else "hidden",
        "number": None if mark("number") is None else str(mark("number")),
        "tags": [str(tag) for tag in mark("tags") or ()],
        "hide_errors": mark("hide_errors") and str(mark("hide_errors")),
        "leaderboard": column and [str(column), str(mark("leaderboard_sort_order") or "desc")],
    }
    for key in ("__score__", "__leaderboard_value__"):
        getattr(function, "__dict__", {}).pop(key, None)
    send("start", case)


def end(name: str, function: object, outcome: dict[str, Any], printed: str | None) -> None:
    def finite(value: Any) -> Any:
        return None if isinstance(value, float) and value - value != 0 else value

    score = getattr(function, "__score__", None)
    score = None if score is None else finite(float(score))
    figure = finite(getattr(function, "__leaderboard_value__", None))
    send("end", [name, {**outcome, "printed": printed and cut(printed), "score": score, "figure": figure}])


def failure(error: BaseException, is_assertion: bool = False, while_importing: bool = False) -> dict[str, Any]:
    """The outcome of a case that raised `error`. Its trace has only the course's and the student's lines."""
    import traceback

    libraries = (HERE, "<", os.path.dirname(os.__file__))
    frames = traceback.extract_tb(error.__traceback__)
    own = [it for it in frames if not it.filename.startswith(libraries) and "-packages/" not in it.filename]
    places = [(frame.filename, frame.lineno or 0) for frame in reversed(own)]
    said = "".join(traceback.format_exception_only(type(error), error))
    lines = str(error).strip().split("\n")
    message = f"{type(error).__name__}: {lines[0]}".rstrip(": ")
    is_assertion = is_assertion or isinstance(error, AssertionError)
    if isinstance(error, SyntaxError):
        places.insert(0, (error.filename or "", error.lineno or 0))
        message = f"{type(error).__name__}: {error.msg}"
    elif while_importing and (isinstance(error, EOFError) or "reading from stdin" in message):
        message = 'it calls input() as it is imported. Put that under `if __name__ == "__main__":`'
    elif isinstance(error, SystemExit):
        message = "it called exit()"
    elif type(error).__name__ == "FixtureLookupError":
        message = f"There is no fixture {error.args[0]!r}. Is the file that defines it supplied?"
    elif isinstance(error, ImportError):
        message = message.split(" (")[0]
    elif is_assertion:
        message = lines[0] or (own and own[-1].line) or "An assertion failed."
    return {
        "verdict": "failed" if is_assertion else "error",
        "message": cut(message),
        "details": cut("".join(traceback.format_list(own[-40:])) + said),
        "places": places[:40],
    }


def flush() -> None:
    for stream in (sys.__stdout__, sys.__stderr__):
        if stream and not stream.closed:
            stream.flush()
