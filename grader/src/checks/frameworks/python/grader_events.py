"""What the plugins for pytest and unittest share: the chosen cases, and the events that tell `grader` of each."""

from __future__ import annotations

import json
import os
import sys
from typing import Any, NoReturn

KEPT = 16_000
# Taken before a framework captures the output.
STREAM = os.fdopen(os.dup(1), "w")
HERE = os.path.dirname(os.path.abspath(__file__))

with open(os.path.join(HERE, "chosen.json"), encoding="utf-8") as listing:
    CHOSEN: list[str] | None = json.load(listing)

# With `student_modules`, the student's code runs elsewhere. It can print, but it cannot know the mark.
APART: Any = __import__("grader_stand_in") if os.path.exists(os.path.join(HERE, "bridge.json")) else None
MARK = APART.SETTINGS["mark"] if APART else "@grader-event "
running: list[str] = []
# What the reference needed outside the cases, and so for each of them.
common_uses: set[str] = set()


def send(kind: str, content: object) -> None:
    STREAM.write(MARK + json.dumps({kind: content}, default=str) + "\n")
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
    running[:] = [name]
    if APART:
        APART.take_notes()
        common_uses.update(APART.take_uses())
    send("start", case)


def end(name: str, function: object, outcome: dict[str, Any], printed: str | None) -> None:
    def finite(value: Any) -> Any:
        return None if isinstance(value, float) and value - value != 0 else value

    score = getattr(function, "__score__", None)
    score = None if score is None else finite(float(score))
    figure = finite(getattr(function, "__leaderboard_value__", None))
    uses = sorted({*common_uses, *APART.take_uses()}) if APART else []
    running.clear()
    send("end", [name, {**outcome, "printed": printed and cut(printed), "score": score, "figure": figure, "uses": uses}])


def stop(error: BaseException) -> NoReturn:
    """`grader` starts the command again for the cases that are left."""
    send("end" if running else "broken", ["".join(running), failure(error)])
    os._exit(0)


def failure(error: BaseException, is_assertion: bool = False, while_importing: bool = False) -> dict[str, Any]:
    """The outcome of a case that raised `error`. Its trace has only the course's and the student's lines."""
    import traceback

    libraries = (HERE, "<", os.path.dirname(os.__file__))
    frames = traceback.extract_tb(error.__traceback__)
    own = [it for it in frames if not it.filename.startswith(libraries) and "-packages/" not in it.filename]
    # Their text comes with them, and is never looked up: the student's side may name any file.
    apart = BaseException.__getattribute__(error, "__dict__").get("__student_frames__", ())
    own = [it for it in own if not (APART and os.path.relpath(it.filename) in APART.SETTINGS["stand_ins"])]
    own += [traceback.FrameSummary(*frame[:3], line=frame[3] or "...") for frame in apart]
    places = [(frame.filename, min(max(frame.lineno or 0, 0), 1 << 30)) for frame in reversed(own)]
    said = "".join(traceback.format_exception_only(type(error), error))
    lines = str(error).strip().split("\n")
    message = f"{type(error).__name__}: {lines[0]}".rstrip(": ")
    is_assertion = is_assertion or isinstance(error, AssertionError)
    if isinstance(error, SyntaxError):
        places.insert(0, (str(error.filename), error.lineno if error.lineno and error.lineno in range(1 << 30) else 0))
        message = f"{type(error).__name__}: {error.msg}"
    elif while_importing and (isinstance(error, EOFError) or "reading from stdin" in message):
        message = 'it calls input() as it is imported. Put that under `if __name__ == "__main__":`'
        # The line to move is the one at the top level.
        places = [place for place, frame in zip(places, reversed(own)) if frame.name == "<module>"]
    elif isinstance(error, SystemExit):
        message = "it called exit()"
    elif type(error).__name__ == "FixtureLookupError":
        message = f"There is no fixture {error.args[0]!r}. Is the file that defines it supplied?"
    elif type(error).__name__ in ("CannotCross", "NotANotebook"):
        message, places = lines[0], []
    elif isinstance(error, ImportError):
        message = message.split(" (")[0]
    elif is_assertion:
        message = lines[0] or (own and own[-1].line) or "An assertion failed."
    return {
        "verdict": "failed" if is_assertion else "error",
        "message": cut(message),
        "note": cut(" ".join(APART.take_notes())) if APART else "",
        "details": cut("".join(traceback.format_list(own[-40:])) + said),
        "places": places[:40],
    }


def flush() -> None:
    for stream in (sys.__stdout__, sys.__stderr__):
        if stream and not stream.closed:
            stream.flush()


if APART:
    APART.serve_framework(stop)
