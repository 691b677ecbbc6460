"""Whether scores depend on the neighbours, and what it costs to put files back. Prints a row of a Markdown table.

It runs inside a test host, with `grader` on PATH. Its arguments are the host's name, a small file system for the
class to work on and, if there is one, the folder that holds the first release's binaries.
"""

import csv
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

BUILD = """case $(echo main.*) in
main.c) gcc -O1 -o main main.c && echo 'exec ./main' > go.sh ;;
main.py) echo 'exec python3 main.py' > go.sh ;;
main.java) javac main.java && echo 'exec java Main' > go.sh ;;
*) cp main.sh go.sh ;;
esac"""

# Each computes for a while, holds some memory and writes a file.
CORRECT = {
    "main.c": r"""#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int main(void) {
    long n; if (scanf("%ld", &n) != 1) return 1;
    char *block = malloc(20 << 20); memset(block, 1, 20 << 20);
    FILE *file = fopen("scratch", "w");
    if (!file || fwrite(block, 1, 8 << 20, file) != 8 << 20 || fclose(file)) return 1;
    for (volatile long i = 0; i < 10000000; i++);
    printf("%ld\n", 2 * n);
}""",
    "main.py": """n = int(input())
with open("scratch", "wb") as file: file.write(b"1" * (8 << 20))
sum(range(2000000))
print(2 * n)""",
    "main.java": """class Main { public static void main(String[] a) throws Exception {
    java.nio.file.Files.write(java.nio.file.Path.of("scratch"), new byte[8 << 20]);
    System.out.println(2 * new java.util.Scanner(System.in).nextLong());
} }""",
}
MIX = ["main.c"] * 12 + ["main.py"] * 7 + ["main.java"]
# Each is bounded, for a host that has more to give than a small container.
HOSTILE = [
    "while :; do :; done",
    "for i in $(seq 100); do (while :; do :; done) & done; wait",
    """python3 -c 'import time; x = [b"1" * (8 << 20) for _ in range(128)]; time.sleep(5)'""",
    "for i in $(seq 40); do head -c 8M /dev/zero > f$i; done; sleep 5",
]


def write(path: str, text: str) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text + "\n")


def assignment(folder: str, build: str, tests: list[str]) -> None:
    write(f"{folder}/assignment.toml", "\n[[test]]\n".join([f"[build]\nrun = '''{build}'''", *tests]))


def timed(*command: str) -> tuple[float, str]:
    began = time.monotonic()
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return time.monotonic() - began, output


def grade(folder: str, submission: str, grader: str = "grader") -> tuple[float, float]:
    """The seconds that it takes, less the build's, and the score."""
    seconds, output = timed(grader, "run", folder, submission, "--format", "json")
    results = json.loads(output)
    return seconds - results["tests"][0]["wall_ms"] / 1e3, results["score"]


def neighbours(small_disk: str, correct: int) -> str:
    assignment("hw", BUILD, [f'run = "sh go.sh"\nstdin = "{n}"\nstdout = "{2 * n}\\n"\ntimeout = "1s"' for n in (1, 2)])
    alone = {name: grade("hw", f"alone/{name}")[1] for name in CORRECT}
    assert set(alone.values()) == {2}, alone
    for n in range(correct):
        write(f"class/{n:03}-correct/{MIX[n % 20]}", CORRECT[MIX[n % 20]])
    for n in range(correct // 10):
        write(f"class/{n * 10 + n % 10:03}-hostile/main.sh", HOSTILE[n % 4])
    tasks = "[{name: hw, submissions_dir: class, tasks: [{name: t, assignment: hw}]}]"
    write("grader-config.yaml", f"grader: {{working_dir: {small_disk}}}\nassignments: {tasks}")
    began = time.monotonic()
    log = subprocess.run(["grader", "class", "--jobs", "4"], capture_output=True, text=True, check=False).stderr
    seconds = time.monotonic() - began
    rows = list(csv.DictReader(Path("leaderboard-gradebook.csv").read_text("utf-8-sig").splitlines()))
    assert len(rows) == correct + correct // 10
    differing = [row["name"] for row in rows if not row["score"] or float(row["score"]) != 2 * ("correct" in row["name"])]
    sys.stderr.writelines(line for line in log.splitlines(keepends=True) if any(name in line for name in differing))
    return f"{len(differing)} of {len(rows)}, in {seconds:.0f} s"


def beside(build: str) -> str:
    """What the tree adds to 50 tests, in copies of it, and the seconds that they take in all."""
    assignment("bare", "true", ['run = "true"'] * 50)
    assignment("tree", build, ['run = "true"'] * 50)
    timed("sh", "-c", f"rm -rf built copy?; mkdir built; cd built; {build}")
    copy = statistics.median(timed("cp", "-a", "--reflink=never", "built", f"copy{n}")[0] for n in range(3))
    (bare, _), (seconds, score) = (grade(folder, "alone/main.py") for folder in ("bare", "tree"))
    assert score == 50
    return f"{(seconds - bare) / copy:.1f}, in {seconds:.2f} s"


def against_release(released: str) -> str:
    write("doubler/double.c", '#include <stdio.h>\nint main(void) { int n; scanf("%d", &n); printf("%d", 2 * n); }')
    assignment("small", "gcc -o double double.c", [f'run = "./double"\nstdin = "{n}"\nstdout = "{2 * n}"' for n in range(1000)])
    ratios = []
    for _ in range(3):
        now, then = (grade("small", "doubler", grader) for grader in ("grader", f"{released}/grader"))
        assert now[1] == then[1] == 1000
        ratios.append(now[0] / then[0])
    return f"{statistics.median(ratios):.2f}"


def main(host: str, small_disk: str, released: str = "") -> None:
    for name, source in CORRECT.items():
        write(f"alone/{name}/{name}", source)
    correct = int(os.environ.get("STUDENTS") or 200)
    figures = [
        neighbours(small_disk, correct) if correct else "",
        beside("for d in $(seq 30); do mkdir $d; for f in $(seq 100); do echo $f > $d/$f; done; done"),
        beside("head -c 100M /dev/urandom > data"),
        against_release(released) if released else "",
    ]
    print("|", " | ".join([host, *figures]), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
