"""Classroom 50 runs this in the student's checkout. Written by `grader package classroom50`."""

import os
import subprocess
import sys
from pathlib import Path

bundle = Path(__file__).resolve().parent
start = bundle / "grader-bin" / "start"
arguments = ["run", str(bundle), os.getcwd(), "--format", "classroom50", "--output", "result.json"]
sys.exit(subprocess.call(["sh", str(start), *arguments]))
