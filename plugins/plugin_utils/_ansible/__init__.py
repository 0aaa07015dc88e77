"""Connects the jobs to Ansible. No other package imports Ansible."""

from importlib import import_module

from . import bytecode

with bytecode.kept_between_runs():
    # The loop imports nearly all the code that a run needs.
    import_module(".loop", __name__)
