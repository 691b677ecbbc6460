"""Finds the `runner` that was installed with this module."""

from __future__ import annotations

import functools
import os
from importlib import metadata
from pathlib import Path

from ._report import SandboxError

_SITE = Path(os.path.abspath(__file__)).parent.parent


@functools.lru_cache(maxsize=None)
def runner_path() -> Path:
    """The wheel's own `runner`. `PATH` is never searched, since another program there may have that name."""
    # `pip install --target` puts it here, and records a wrong path.
    places = [_SITE / "bin" / "runner"]
    for installed in metadata.distributions(name="runner_grader", path=[str(_SITE)]):
        places += [Path(os.path.normpath(_SITE / file)) for file in installed.files or [] if file.name == "runner"]
    for place in places:
        if place.is_file():
            return place
    raise SandboxError(f"The runner program that belongs to {_SITE}/runner_grader is missing. Install the wheel again.")
