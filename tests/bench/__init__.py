"""Ratios of speed, each measured side by side in one run. See docs/speed.md."""

import sys
from pathlib import Path

# What pytest's `pythonpath` does for the tests.
sys.path.append(str(Path(__file__).parents[2] / "playbooks/collections"))
