"""Loaded as `sitecustomize`. It has any runner of unittest run the chosen cases, and tells `grader` of each."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from typing import Any


def take_over() -> None:
    import unittest

    import grader_events as events

    run_suite = unittest.TestSuite.run

    class Recorder(unittest.TestResult):
        outcome: dict[str, Any] | None = None
        printed: str | None = None

        def note(self, outcome: dict[str, Any]) -> None:
            if not self.outcome or self.outcome["verdict"] in ("passed", "skipped"):
                self.outcome = outcome

        def addError(self, test: Any, err: Any) -> None:
            # The teardown of a class comes with the first case of the next, which is not to blame.
            if not str(getattr(test, "description", "")).startswith("tearDown"):
                self.note(events.failure(err[1]))

        def addFailure(self, test: Any, err: Any) -> None:
            self.note(events.failure(err[1], is_assertion=True))

        def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
            if err:
                outcome = events.failure(err[1])
                self.note({**outcome, "message": events.cut(f"{outcome['message']} {subtest._subDescription()}")})

        def addSkip(self, test: Any, reason: str) -> None:
            self.note({"verdict": "skipped", "message": events.cut(reason)})

        def addExpectedFailure(self, test: Any, err: Any) -> None:
            self.addSuccess(test)

        def addUnexpectedSuccess(self, test: Any) -> None:
            self.note({"verdict": "failed", "message": "The case should have failed, and did not."})

        def addSuccess(self, test: Any) -> None:
            self.note({"verdict": "passed"})

        def stopTest(self, test: Any) -> None:
            if self.buffer:
                self.printed = "".join(getattr(stream, "getvalue", str)() for stream in (sys.stdout, sys.stderr))
            super().stopTest(test)

    def cases(suite: Any) -> Iterator[Any]:
        for test in suite:
            yield from cases(test) if isinstance(test, unittest.BaseTestSuite) else [test]

    def run(self: Any, result: Any, debug: bool = False) -> Any:
        # A suite that a case runs, in this process or another, is not part of the course's.
        unittest.TestSuite.run = run_suite  # type: ignore[method-assign]
        os.environ.pop("GRADER_UNITTEST", None)
        recorder: Any = Recorder()
        recorder.buffer = result.buffer
        # This keeps a class set up from one of its cases to the next.
        recorder._testRunEntered = True
        chosen = None if events.CHOSEN is None else set(events.CHOSEN)
        earlier = None
        for test in cases(self):
            if type(test).__name__ == "_FailedTest":
                events.send("broken", [test._testMethodName, loading_failure(test._exception)])
            elif chosen is None or test.id() in chosen:
                function = getattr(test, getattr(test, "_testMethodName", ""), None)
                events.flush()
                events.start(test.id(), function)
                recorder.outcome, recorder.printed = None, None
                run_suite(unittest.TestSuite([test]), recorder)
                events.flush()
                # A case does not run at all if its class could not be set up, which only the first one is told.
                earlier = recorder.outcome or earlier or {"verdict": "error"}
                events.end(test.id(), function, earlier, recorder.printed)
        recorder._testRunEntered = False
        run_suite(unittest.TestSuite(), recorder)
        unittest.TestSuite.run = run  # type: ignore[method-assign]
        # Python 3.12 fails a run that has no tests, which would stop a script that starts several.
        result.testsRun += 1
        return result

    def loading_failure(error: BaseException) -> dict[str, Any]:
        return events.failure(error.__cause__ or error, while_importing=True)

    def keep_cause(*arguments: Any) -> Any:
        """The loader keeps only the text of an import's error."""
        arguments[1].__cause__ = sys.exc_info()[1]
        return make_failed_test(*arguments)

    def report_uncaught(kind: Any, error: BaseException, trace: Any) -> None:
        events.send("broken", ["", events.failure(error, while_importing=True)])
        sys.__excepthook__(kind, error, trace)

    loader: Any = unittest.loader
    make_failed_test, loader._make_failed_test = loader._make_failed_test, keep_cause
    unittest.TestSuite.run = run  # type: ignore[method-assign]
    sys.excepthook = report_uncaught


if os.environ.get("GRADER_UNITTEST"):
    take_over()
