"""Fails when `runner` gains an option, a field or a status that the module lacks."""

import dataclasses
import inspect
import json
import re
import subprocess
import typing
from pathlib import Path

from runner_grader import Report, Status, run, runner_path

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/report.schema.json").read_text())
# These say how the report is delivered, which is the module's own business.
NOT_OFFERED = {"passthrough", "report", "abnormal_exit", "parent", "help", "version"}


def test_each_option_is_an_argument():
    text = subprocess.check_output([runner_path(), "--help"], text=True)
    options = {name.replace("-", "_") for name in re.findall(r"^ {2,6}(?:-\w, )?--([a-z-]+)", text, re.MULTILINE)}
    assert set(inspect.signature(run).parameters) - {"command", "stdin"} == options - NOT_OFFERED


def test_each_field_is_an_attribute():
    fields = {name.replace("_base64", "_bytes") for name in SCHEMA["properties"]}
    assert {field.name for field in dataclasses.fields(Report)} == fields


def test_each_status_is_in_the_type():
    assert set(typing.get_args(Status)) == {status["const"] for status in SCHEMA["$defs"]["Status"]["oneOf"]}
