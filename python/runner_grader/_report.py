"""The outcome of a run: a report, or an exception if the run says nothing about the student."""

from __future__ import annotations

import base64
import dataclasses
import json
from typing import Literal

Status = Literal[
    "exited",
    "signaled",
    "timeout",
    "cpu_limit",
    "memory_limit",
    "output_limit",
    "process_limit",
    "file_size_limit",
    "disk_limit",
    "waiting_for_input",
    "start_failed",
    "cancelled",
    "sandbox_error",
]


@dataclasses.dataclass(frozen=True)
class Report:
    """How a command ended, what it wrote and what it used."""

    version: int
    status: Status
    exit_code: int | None
    """Set when `status` is "exited"."""
    signal: str | None
    """A name such as "SIGSEGV". Set when `status` is "signaled"."""
    message: str
    """What happened and its usual cause, in words for the student."""
    stdout: str
    """Bytes that are not UTF-8 have become U+FFFD. `stdout_bytes` is exact."""
    stderr: str
    stdout_bytes: bytes = dataclasses.field(repr=False)
    stderr_bytes: bytes = dataclasses.field(repr=False)
    wall_ms: float
    cpu_ms: float
    peak_memory_bytes: int
    waited_ms: float | None
    """How much of `wall_ms` it waited for a core. Set with `fair_timeout`."""
    waits: list[int] | None
    """The offsets in `stdout_bytes` at which it waited for input. Set with `typed`."""
    isolation: dict[str, list[str]]
    """The layers of the sandbox that protected "files", "network" and "processes"."""
    warnings: list[str]
    """What staff should know about this run."""

    @property
    def ok(self) -> bool:
        """Whether the command ended by itself, with exit code 0."""
        return self.status == "exited" and self.exit_code == 0

    @classmethod
    def from_json(cls, text: str | bytes) -> Report:
        """Reads a report as `runner` prints it."""
        fields = json.loads(text)
        for stream in "stdout", "stderr":
            encoded = fields.get(f"{stream}_base64")
            fields[f"{stream}_bytes"] = base64.b64decode(encoded) if encoded else fields[stream].encode()
        return cls(**{field.name: fields.get(field.name) for field in dataclasses.fields(cls)})


class SandboxError(RuntimeError):
    """`runner` refused or failed. This is not the student's fault, so it must not become a score."""

    def __init__(self, message: str, report: Report | None = None) -> None:
        super().__init__(message)
        self.report = report


class Cancelled(SandboxError):
    """A signal told `runner` to stop before the command had ended."""
