"""Stands in for the backport of Python 3's subprocess module."""

import subprocess
import sys

sys.modules[__name__] = subprocess
