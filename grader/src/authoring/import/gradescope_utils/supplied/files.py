"""Stands in for gradescope-utils' check of the submitted files."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

SUBMISSION_BASE = "/autograder/submission"


def check_submitted_files(paths: Iterable[str], base: str = SUBMISSION_BASE) -> list[str]:
    """Returns those that are missing."""
    return [path for path in paths if not Path(base, path).is_file()]
