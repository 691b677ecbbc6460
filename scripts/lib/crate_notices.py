"""Prints the licence files of each crate that cargo-deny lists, including those of the C code inside it."""

from __future__ import annotations

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

NOTICE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def notices(crate: dict[str, Any], licences: list[str], standard_texts: Path) -> dict[str, str]:
    """Each text that applies to the crate, by where it comes from."""
    root = Path(crate["manifest_path"]).parent
    files = [file for file in sorted(root.rglob("*")) if NOTICE.match(file.name) and file.is_file()]
    texts = {str(file.relative_to(root)): file.read_text("utf-8", "replace") for file in files}
    if not any(file.parent == root for file in files):
        for licence in licences:
            standard = standard_texts / f"{licence}.txt"
            if not standard.is_file():
                sys.exit(f"{crate['name']} has no licence file, and there is no standard text of {licence}.")
            texts[f"it has no licence file, so this is the standard text of {licence}"] = standard.read_text("utf-8")
    return texts


def main() -> None:
    listed = json.loads(output("cargo", "deny", "--locked", "list", "--layout=crate", "--format=json"))
    packages = json.loads(output("cargo", "metadata", "--locked", "--all-features", "--format-version=1"))["packages"]
    crates = {(crate["name"], crate["version"]): crate for crate in packages}
    standard_texts = Path(output("rustc", "--print=sysroot").strip(), "share/doc/rust/licenses")

    lines = ["runner and grader are built from these Rust crates. The texts of their licences follow the list.", ""]
    sources: dict[str, list[str]] = defaultdict(list)
    for key, found in listed.items():
        name, version = key.split()[:2]
        crate = crates[name, version]
        if crate["source"] is None:
            continue
        lines += [f"{name} {version}: {crate['license']}"]
        lines += [f"    {credit}" for credit in [*crate["authors"], crate["repository"]] if credit]
        for source, text in notices(crate, found["licenses"], standard_texts).items():
            sources[text.strip("\n")].append(f"{name} {version}: {source}")
    for text, names in sources.items():
        lines += ["", "=" * 80, *names, "=" * 80, "", text]
    sys.stdout.buffer.write("\n".join([*lines, ""]).encode())


if __name__ == "__main__":
    main()
