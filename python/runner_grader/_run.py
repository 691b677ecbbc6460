"""Executes `runner`."""

from __future__ import annotations

import logging
import os
import subprocess
from typing import TYPE_CHECKING, Literal

from . import _arguments
from ._arguments import option, paths
from ._locate import runner_path
from ._report import Cancelled, Report, SandboxError

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from ._arguments import Input, Paths, Size, Time, Word

_USAGE_ERROR = 125
_log = logging.getLogger("runner_grader")


def run(
    command: Iterable[Word] | os.PathLike[str],
    *,
    stdin: Input = None,
    timeout: Time | None = None,
    fair_timeout: Time | None = None,
    cpu: Time | None = None,
    memory: Size | None = None,
    max_output: Size | None = None,
    max_processes: int | None = None,
    max_file_size: Size | None = None,
    max_disk: Size | None = None,
    stack: Size | None = None,
    workdir: Word | None = None,
    hide: Paths = (),
    ro: Paths = (),
    rw: Paths = (),
    share: Paths = (),
    env: Mapping[str, Word | None] | None = None,
    umask: int | str | None = None,
    user: int | str | None = None,
    net: Literal["none", "loopback", "host"] = "none",
    mpi: bool = False,
    gpu: bool = False,
    tty: bool = False,
    typed: bool = False,
) -> Report:
    """Runs a command in the sandbox, and returns its report, also if it crashed or passed a limit.

    `command` is a list of words, and no shell is involved. `stdin` is its input: text, bytes, a `Path` or an open
    file. It is empty by default. The other arguments are the options that `runner --help` lists:

    - A time is a number of seconds, a `timedelta` or text such as "500ms". A size is a number of bytes or text such
      as "256M". `None` is the default limit, which for `timeout` is 60 seconds, and "none" is no limit.
    - `workdir` is where the command starts and may write. By default it is the current directory.
    - `hide`, `ro`, `rw` and `share` each take one path or several.
    - `env` adds to the few variables that the command gets anyway. A value of `None` passes on your own.

    Raises `SandboxError` if `runner` refused, failed or was cancelled, and `ValueError` or `TypeError` for a bad
    argument. None of those is the student's fault. The report's warnings also go to the logger "runner_grader".
    """
    switches = {"--mpi": mpi, "--gpu": gpu, "--tty": tty, "--typed": typed}
    for switch, is_on in switches.items():
        if not isinstance(is_on, int):
            raise TypeError(f"{switch[2:]} must be True or False, not {is_on!r}")
    arguments = [
        *option("timeout", timeout),
        *option("fair-timeout", fair_timeout),
        *option("cpu", cpu),
        *option("memory", memory),
        *option("max-output", max_output),
        *option("max-processes", max_processes),
        *option("max-file-size", max_file_size),
        *option("max-disk", max_disk),
        *option("stack", stack),
        *option("workdir", workdir),
        *paths("hide", hide),
        *paths("ro", ro),
        *paths("rw", rw),
        *paths("share", share),
        *_arguments.variables(env or {}),
        *option("umask", f"{umask:03o}" if isinstance(umask, int) else umask),
        *option("user", user),
        *option("net", net),
        *(switch for switch, is_on in switches.items() if is_on),
        # The command must not outlive a harness that is killed.
        *option("parent", os.getpid()),
        "--",
        *_arguments.command(command),
    ]
    return _report(_execute([str(runner_path()), *arguments], stdin))


def _execute(words: list[str], stdin: Input) -> subprocess.CompletedProcess[bytes]:
    if isinstance(stdin, os.PathLike):
        with open(stdin, "rb") as file:
            return subprocess.run(words, stdin=file, capture_output=True, check=False)
    return subprocess.run(words, input=_arguments.input_bytes(stdin), capture_output=True, check=False)


def _report(done: subprocess.CompletedProcess[bytes]) -> Report:
    complaint = done.stderr.decode(errors="replace").strip()
    if done.returncode == _USAGE_ERROR and not done.stdout:
        raise ValueError(complaint)
    if done.returncode < 0 or not done.stdout:
        raise SandboxError(f"runner ended with status {done.returncode} before it could report. {complaint}".strip())
    report = Report.from_json(done.stdout)
    for warning in report.warnings:
        _log.warning("runner: %s", warning)
    if report.status == "sandbox_error":
        raise SandboxError(report.message, report)
    if report.status == "cancelled":
        raise Cancelled(report.message, report)
    return report
