"""Reads the inventory and the hosts' devices from the results that earlier tasks of the role registered."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._inventory.snapshot import Snapshot
from .._registered import at_path, results_of
from .._state.observations import Contact


def observed(task_vars: Mapping[str, Any], role: str) -> tuple[Snapshot, Contact]:
    snapshot = Snapshot.from_text(at_path(task_vars, f"__{role}_inventory.snapshot"))
    asked = [host for host in task_vars["ansible_play_hosts_all"] if host in snapshot.hosts]
    contact = Contact()
    for host, (result,) in results_of(task_vars, asked, f"__{role}_observed").items():
        contact.add(host, result, {}, {})
    return snapshot, contact
