"""Makes this folder what /autograder is on Gradescope. It runs at the start of the build.

The arguments are files and folders of source/. A student's file with the path of one of their files is left out.
"""

from __future__ import annotations

import os
import re
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).absolute().parent
OLD_ROOT = re.compile(rb"/autograder(?![\w.-])")
LARGEST_TEXT = 16 << 20


def redirect_paths() -> None:
    for path in HERE.rglob("*"):
        if path.is_file() and path.stat().st_size <= LARGEST_TEXT:
            content = path.read_bytes()
            if b"\0" not in content and OLD_ROOT.search(content):
                path.write_bytes(OLD_ROOT.sub(lambda _: os.fsencode(HERE), content))


def copy_submission(protected: list[str]) -> None:
    source = HERE / "source"
    paths = [path for name in protected for path in (source / name, *(source / name).rglob("*"))]
    left_out = {HERE, *(HERE.parent / path.relative_to(source) for path in paths if path.is_file())}

    def ignored(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(folder, name) in left_out]

    shutil.copytree(HERE.parent, HERE / "submission", ignore=ignored, dirs_exist_ok=True)


if __name__ == "__main__":
    redirect_paths()
    copy_submission(sys.argv[1:])
    (HERE / "results").mkdir(exist_ok=True)
