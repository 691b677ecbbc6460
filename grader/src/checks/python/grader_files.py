"""Copies the files that one side writes to the other. They share no folder, in which a link could be planted."""

from __future__ import annotations

import os
import stat
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable
from typing import Any

MOST_BYTES = 16 << 20
MOST_WATCHED = 100
WRITING = os.O_WRONLY | os.O_RDWR
# For each audit event, how many of its first arguments are paths, and where its folder descriptors start.
EVENTS = {"os.mkdir": (1, 2), "os.remove": (1, 1), "os.rmdir": (1, 1), "os.rename": (2, 2), "sqlite3.connect": (1, 1)}


class Files:
    def __init__(self, work: str) -> None:
        self.roots = [work, os.path.realpath(os.environ.get("TMPDIR", work))]
        # What each looked like when it was last sent. A file that is still open changes without an event.
        self.watched: dict[str, object] = {}
        self.is_applying = False

    def inside(self, path: object) -> str | None:
        """Its whole path, unless it is elsewhere, hidden, or compiled Python."""
        if not isinstance(path, (str, bytes, os.PathLike)):
            return None
        whole = os.path.abspath(os.fsdecode(path))
        rest = next((whole[len(root) :] for root in self.roots if whole.startswith(root + "/")), "/.")
        return None if "/." in rest or "/__pycache__" in rest else whole

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            paths = arguments[: bool(arguments[2] & WRITING)]
        elif event in EVENTS:
            count, folders = EVENTS[event]
            paths = arguments[:count] if all(it in (None, -1) for it in arguments[folders:]) else ()
        else:
            return
        for path in filter(None, map(self.inside, () if self.is_applying else paths)):
            self.watched.pop(path, None)
            self.watched[path] = "new"

    def changes(self) -> list[list[Any]]:
        """Each path, with its content, `True` for a folder, or `None` if it is gone."""
        changed: list[list[Any]] = []
        room = MOST_BYTES
        for path, before in list(self.watched.items()):
            try:
                found = os.stat(path)
                now = (found.st_mtime_ns, found.st_size, found.st_ino)
                if stat.S_ISDIR(found.st_mode):
                    changed.append([path, True])
                    del self.watched[path]
                elif now != before and stat.S_ISREG(found.st_mode) and found.st_size <= room:
                    with open(os.open(path, os.O_RDONLY), "rb") as file:
                        changed.append([path, b2a_base64(file.read()).decode()])
                    self.watched[path], room = now, room - found.st_size
            except OSError:
                changed.append([path, None])
                self.watched.pop(path, None)
        for path in list(self.watched)[:-MOST_WATCHED]:
            del self.watched[path]
        return changed

    def apply(self, changes: list[list[Any]], may_change: Callable[[str], bool]) -> None:
        self.is_applying = True
        try:
            for named, content in changes:
                path = self.inside(named)
                if path and may_change(path):
                    self.watched.pop(path, None)
                    put(path, content)
        finally:
            self.is_applying = False


def put(path: str, content: str | bool | None) -> None:
    try:
        if isinstance(content, str):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o644), "wb") as file:
                file.write(a2b_base64(content))
        elif content:
            os.makedirs(path, exist_ok=True)
        elif os.path.isdir(path):
            import shutil

            shutil.rmtree(path)
        else:
            os.remove(path)
    except OSError:
        # Whoever needs the file finds it missing, and says so.
        pass
