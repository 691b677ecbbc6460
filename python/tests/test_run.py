import io
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest

from runner_grader import Cancelled, SandboxError, run


def sh(line, **options):
    return run(["sh", "-c", line], **options)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_report_has_the_output_and_the_end():
    report = sh("echo out; echo err >&2; exit 3")
    assert (report.status, report.exit_code, report.signal, report.ok) == ("exited", 3, None, False)
    assert (report.stdout, report.stderr, report.stdout_bytes) == ("out\n", "err\n", b"out\n")
    assert report.isolation["files"]
    assert run(["true"]).ok


def test_what_a_student_can_cause_is_a_report_and_never_an_exception():
    assert sh("kill -SEGV $$").signal == "SIGSEGV"
    assert run(["./missing"]).status == "start_failed"
    assert sh("exit 125").exit_code == 125
    assert sh("""echo '{"status": "sandbox_error"}'""").ok


def test_bytes_that_are_not_text_come_back_exactly():
    report = run(["cat"], stdin=b"\xff\x00a")
    assert (report.stdout, report.stdout_bytes) == ("\ufffd\x00a", b"\xff\x00a")


def test_input_is_text_or_a_file(tmp_path):
    file = tmp_path / "input"
    file.write_text("first\nsecond\n")
    assert run(["cat"]).stdout == ""
    assert run(["cat"], stdin="é").stdout == "é"
    assert run(["cat"], stdin=file).stdout == "first\nsecond\n"
    assert run(["cat"], stdin=io.BytesIO(b"bytes")).stdout == "bytes"
    with file.open("rb") as opened:
        opened.readline()
        assert run(["cat"], stdin=opened).stdout == "second\n"


def test_input_need_not_be_read():
    assert run(["true"], stdin=b"x" * 5_000_000).ok


@pytest.mark.parametrize(
    ("line", "limit", "status"),
    [
        ("sleep 60", {"timeout": 0.1}, "timeout"),
        ("sleep 60", {"timeout": "100ms"}, "timeout"),
        ("sleep 60", {"fair_timeout": timedelta(milliseconds=100)}, "timeout"),
        ("while :; do :; done", {"cpu": 0.1}, "cpu_limit"),
        ("python3 -c 'import time; x = b\"x\" * 2**27; time.sleep(60)'", {"memory": "32M"}, "memory_limit"),
        ("echo too long", {"max_output": 4}, "output_limit"),
        ("for i in 1 2 3 4 5 6; do sleep 60 & done; wait", {"max_processes": 3}, "process_limit"),
        ("exec head -c 99999 /dev/zero >file", {"max_file_size": 1024}, "file_size_limit"),
        ("head -c 999999 /dev/zero >file", {"max_disk": "64K"}, "disk_limit"),
    ],
)
def test_a_limit_is_a_status(line, limit, status):
    assert sh(line, **limit).status == status


def test_paths_are_opened_and_hidden(tmp_path):
    data = tmp_path / "data"
    (data / "answers").mkdir(parents=True)
    (data / "answers/1").write_text("42")
    read = ["cat", data / "answers/1"]
    assert run(read, ro=data).stdout == "42"
    hidden = run(read, ro=[data], hide=[data / "answers"])
    assert (hidden.exit_code, hidden.stdout) == (1, "")

    write = ["touch", data / "new"]
    assert not run(write, ro=str(data)).ok
    assert run(write, rw=str(data)).ok
    assert run(["pwd"], workdir=data).stdout == f"{data}\n"


def test_only_the_named_variables_are_passed_on(monkeypatch):
    monkeypatch.setenv("MINE", "mine")
    monkeypatch.setenv("OTHER", "other")
    assert sh('echo "$MINE,$OTHER,$SET"', env={"MINE": None, "SET": "a=b c"}).stdout == "mine,,a=b c\n"


def test_the_other_options_take_effect():
    assert sh("umask; ulimit -s", umask=0o27, stack="1M").stdout == "0027\n1024\n"
    assert sh("test -t 1", tty=True).ok
    assert sh("printf '? '; read line", stdin="hi\n", typed=True).waits == [2]
    make_socket = ["python3", "-c", "import socket; socket.socket()"]
    assert not run(make_socket).ok
    assert run(make_socket, net="host").ok


def test_words_stay_words(work):
    words = ["--timeout=1", "a b", "$HOME;", ""]
    assert run(["printf", "[%s]", *words]).stdout == "[--timeout=1][a b][$HOME;][]"
    program = work / "echo"
    program.write_text("#!/bin/sh\necho mine")
    program.chmod(0o755)
    assert run(Path("./echo")).stdout == run([program]).stdout == "mine\n"


def test_a_refusal_raises():
    with pytest.raises(SandboxError, match="no-such-folder") as raised:
        run(["touch", "ran"], hide=["../no-such-folder"])
    assert raised.value.report.status == "sandbox_error"
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("command", "options", "error", "words"),
    [
        ("echo hi", {}, TypeError, "list of words"),
        ([], {}, ValueError, "empty"),
        (["true"], {"timeout": "soon"}, ValueError, "--timeout"),
        (["true"], {"timeout": True}, ValueError, "--timeout"),
        (["true"], {"timeout": -1}, ValueError, "--timeout"),
        (["true"], {"memory": 256}, ValueError, "--memory"),
        (["true"], {"typed": ["1"]}, TypeError, "True or False"),
        (["true"], {"env": ["A=b"]}, TypeError, "dictionary"),
        (["true"], {"env": {"A=b": "c"}}, ValueError, "A=b"),
        (["true"], {"stdin": subprocess.DEVNULL}, TypeError, "stdin"),
    ],
)
def test_a_bad_argument_is_explained(command, options, error, words):
    with pytest.raises(error, match=words):
        run(command, **options)


def test_warnings_are_logged(monkeypatch, caplog):
    monkeypatch.chdir("/tmp")
    [warning] = run(["true"]).warnings
    assert warning in caplog.text


def test_threads_run_side_by_side(tmp_path):
    def echo(number):
        folder = tmp_path / str(number)
        folder.mkdir()
        return run(["cat"], stdin=str(number), workdir=folder).stdout

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(echo, range(8))) == list("01234567")


@pytest.mark.parametrize(("sent", "error"), [(signal.SIGTERM, Cancelled), (signal.SIGKILL, SandboxError)])
def test_a_runner_that_is_stopped_raises(sent, error):
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(sh, "touch started; sleep 60")
        wait_until(Path("started").exists)
        [runner] = "".join(file.read_text() for file in Path("/proc/self/task").glob("*/children")).split()
        os.kill(int(runner), sent)
        assert type(future.exception()) is error


def test_the_command_ends_with_its_harness():
    def is_sleeping():
        return subprocess.run(["pgrep", "-fx", "sleep 1234"], stdout=subprocess.DEVNULL, check=False).returncode == 0

    script = "from runner_grader import run; run(['sleep', '1234'], timeout='none')"
    with subprocess.Popen([sys.executable, "-c", script]) as harness:
        try:
            wait_until(is_sleeping)
        finally:
            harness.kill()
    wait_until(lambda: not is_sleeping())
