"""Tags the wheel for the machines on which its binaries run."""

from __future__ import annotations

import platform
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Static binaries run with any C library. pip before 20.3 knows only the first name.
SYSTEMS = ["manylinux2014", "manylinux_2_17", "musllinux_1_1"]


class PlatformTag(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + ".".join(f"{system}_{platform.machine()}" for system in SYSTEMS)
