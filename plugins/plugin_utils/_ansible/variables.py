"""Takes a snapshot of the variables that Ansible holds for the fleet, with their templates evaluated."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.release import __version__

from .._bringup.connection import ConnectionVariables, read_connection
from .._inventory.gather import CannotEvaluate, add_files, take_snapshot, with_byte_order_mark
from .._inventory.snapshot import Snapshot
from .._plain import to_plain
from . import awx

# Before 2.19, a template whose text looks like data is turned into data.
_CONVERTS_TEXT = tuple(map(int, __version__.split(".")[:2])) < (2, 19)


def snapshot_of(action: ActionBase, task_vars: Mapping[str, Any]) -> Snapshot:
    task_vars = awx.without_empty_answers(action._task, task_vars)
    hostvars, evaluate = task_vars["hostvars"], partial(_evaluate, action._templar)
    of_the_play = _play_variables(task_vars, hostvars.raw_get(task_vars["inventory_hostname"]))
    snapshot = take_snapshot(
        task_vars["groups"], lambda host: {**hostvars.raw_get(host), **of_the_play}, evaluate, task_vars
    )
    sources = [os.path.abspath(source) for source in task_vars["ansible_inventory_sources"]]
    snapshot.marked_sources, snapshot.is_slice = with_byte_order_mark(sources), awx.is_slice(task_vars)
    beside_inventory = [source if os.path.isdir(source) else os.path.dirname(source) for source in sources]
    add_files(snapshot, [".", *beside_inventory, task_vars["playbook_dir"]])
    return snapshot


def connection_of(hostvars: Any, host: str) -> ConnectionVariables:
    def evaluate(name: str) -> object:
        try:
            return to_plain(hostvars[host][name])
        except AnsibleError:
            return None

    return read_connection(hostvars.raw_get(host), evaluate)


def _evaluate(templar: Any, text: Any, variables: Mapping[str, Any], as_text: bool) -> Any:
    try:
        if not isinstance(text, str):  # A vault value, or a date that YAML has parsed.
            return to_plain(text)
        options = {"convert_data": False} if as_text and _CONVERTS_TEXT else {}
        value = templar.copy_with_new_env(available_variables=variables).template(text, **options)
        return None if isinstance(value, str) and value.startswith("__omit_place_holder__") else to_plain(value)
    except AnsibleError as error:
        if "Omitted" in type(error).__name__:
            return None
        raise CannotEvaluate(str(error)) from None
    except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
        # Before 2.19, what a filter or an operator raises reaches us as it is.
        raise CannotEvaluate(str(error)) from None


def _play_variables(task_vars: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """What the play and its roles add to a host's variables, or change in them. `hostvars` holds none of it."""
    # Ansible adds the first host's connection settings to the task's variables.
    added = (name for name in task_vars if not str(name).startswith(("ansible_", "inventory_")))
    return {name: task_vars[name] for name in added if name not in own or _differ(task_vars[name], own[name])}


def _differ(first: Any, second: Any) -> bool:
    return first is not second and bool(first != second)
