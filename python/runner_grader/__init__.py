"""Runs an untrusted command in `runner`'s sandbox, and returns the report.

    from runner_grader import run

    report = run(["./student"], stdin="42\\n", timeout=2, memory="256M", hide=["../answers"])
    print(report.stdout if report.ok else report.message)
"""

from ._locate import runner_path
from ._report import Cancelled, Report, SandboxError, Status
from ._run import run

__all__ = ["Cancelled", "Report", "SandboxError", "Status", "run", "runner_path"]
