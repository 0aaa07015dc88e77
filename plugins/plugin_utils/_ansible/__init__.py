"""Connects the jobs to Ansible. No other package imports Ansible."""

from . import bytecode

bytecode.keep_between_runs()
