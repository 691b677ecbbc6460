"""A pytest plugin that runs the chosen cases, and tells `grader` of each. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
from typing import Any

import grader_events as events

# A pytest that a case starts is not part of the suite.
os.environ["PYTEST_PLUGINS"] = os.environ.get("PYTEST_PLUGINS", "").partition(",")[2]

functions: dict[str, tuple[object, str]] = {}
outcome: dict[str, Any] = {}
printed: list[str] = []
is_capturing = True


def pytest_configure(config: Any) -> None:
    global is_capturing
    is_capturing = getattr(config.option, "capture", "no") != "no"
    config.option.continue_on_collection_errors = True
    config.option.maxfail = 0
    # Nobody reads pytest's own account of a failure, which is slow to make.
    config.option.tbstyle = "native"
    config.option.no_summary = True
    if events.APART and not getattr(config.option, "doctestglob", None):
        # By default, it would run the examples in a `test.txt` that the student's code has written.
        config.option.doctestglob = ["/"]


def pytest_collection_modifyitems(items: list[Any]) -> None:
    if events.CHOSEN is not None:
        chosen = set(events.CHOSEN)
        items[:] = [item for item in items if item.nodeid in chosen]
    for item in items:
        _, bracket, parameters = item.name.partition("[")
        functions[item.nodeid] = getattr(item, "function", None), f" [{parameters}" if bracket else ""


def pytest_runtest_logstart(nodeid: str) -> None:
    events.flush()
    outcome.clear()
    outcome["verdict"] = "passed"
    events.start(nodeid, *functions.get(nodeid, (None, "")))


def pytest_runtest_logreport(report: Any) -> None:
    printed[:] = [report.capstdout, report.capstderr]
    if report.failed and outcome["verdict"] in ("passed", "skipped"):
        outcome.update(verdict="failed", details=events.cut(report.longreprtext), message="The case failed.")
    elif report.skipped and outcome["verdict"] == "passed":
        # A case that is expected to fail, and does, tells nothing either.
        outcome["verdict"] = "skipped"


def pytest_exception_interact(call: Any, report: Any) -> None:
    error = call.excinfo.value
    if call.when == "collect":
        cause = error.__cause__ if type(error).__name__ == "CollectError" else None
        events.send("broken", [report.nodeid, events.failure(cause or error, while_importing=True)])
    elif "places" not in outcome:
        outcome.update(events.failure(error, is_assertion=type(error).__name__ == "Failed"))


def pytest_runtest_logfinish(nodeid: str) -> None:
    # With `-s`, pytest captures nothing, and what `grader` saw of the output counts.
    events.flush()
    events.end(nodeid, functions.get(nodeid, (None,))[0], outcome, "".join(printed) if is_capturing else None)


def pytest_sessionfinish(session: Any) -> None:
    # A script may start pytest several times, and must not stop at one that has no chosen case or a failed one.
    session.exitstatus = 0
