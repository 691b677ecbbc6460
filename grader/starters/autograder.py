"""Classroom 50 runs this in the student's checkout. Written by `grader package classroom50`."""

import secrets
import subprocess
import sys
from pathlib import Path

bundle = Path(__file__).resolve().parent
start = bundle / "grader-bin" / "start"

# The results quote the student's output, which GitHub Actions would otherwise search for commands.
token = secrets.token_hex(16)
print(f"::stop-commands::{token}", flush=True)
status = subprocess.call(
    ["sh", str(start), "classroom50", str(bundle)], stderr=subprocess.STDOUT
)
print(f"\n::{token}::")
sys.exit(status)
