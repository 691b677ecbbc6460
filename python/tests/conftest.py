"""These tests use the installed wheel, in a throwaway host. Run them with `scripts/suites/install module`."""

import pytest


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    """The current directory, which has room beside it for files that are not the student's."""
    folder = tmp_path / "work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder
