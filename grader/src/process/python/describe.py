"""Prints where this Python is, as JSON. Started with -S, it runs nothing that is installed in it."""

import sys

# The current directory.
del sys.path[0]

import json
import os
import site


def copied_from(folder: str) -> "list[str]":
    """The local folders of which pip has put a copy in `folder` (PEP 610)."""
    sources = []
    for name in os.listdir(folder):
        if not name.endswith(".dist-info"):
            continue
        try:
            with open(os.path.join(folder, name, "direct_url.json"), "rb") as file:
                origin = json.load(file)
        except (OSError, ValueError):
            continue
        if "dir_info" in origin and not origin["dir_info"].get("editable"):
            from urllib.parse import unquote, urlsplit

            sources.append(unquote(urlsplit(origin["url"]).path))
    return sources


def main() -> None:
    # A .pth file may run code, or put anybody's folder on the path, where sitecustomize is then looked for.
    for step in ("addpackage", "execsitecustomize", "execusercustomize"):
        setattr(site, step, lambda *arguments: None)
    site.main()
    folders = [path for path in sys.path if os.path.isdir(path)]
    description = {
        "executable": sys.executable,
        "prefix": sys.prefix,
        "base_prefix": sys.base_prefix,
        "user_base": site.USER_BASE if site.USER_SITE in folders else None,
        "folders": folders,
        "copied_from": [source for folder in folders for source in copied_from(folder)],
    }
    print(json.dumps(description))


main()
