"""Judges every call and every run. It knows the inventory, the command and the `FleetView`, and not the product."""

from collections import defaultdict

from . import after_call, after_run
from .rules import names_of, require
from .watch import ServiceMemory, ServiceWatch


class Referee:
    def __init__(self):
        # By served name.
        self._memories = defaultdict(ServiceMemory)

    def begin(self, command, inventory, view, misjudged):
        """`misjudged` has the names of the replicas whose probes will give a false verdict."""
        self._command, self._first, self._view, self._had_fault = command, view, view, False
        self._watches = [
            ServiceWatch(service, self._memories[name], command, inventory, view, misjudged)
            for name, service in inventory.services.items()
        ]

    def after_call(self, view):
        if view != self._view:
            for watch in self._watches:
                after_call.judge(watch, self._view, view)
        self._view = view

    def after_fault(self, view, service=None, host=None):
        """A fault has hit that service, that host or a replica. What clients lose by it is not the run's doing."""
        for watch in self._watches:
            watch.note_fault(self._view, view, service, host)
        self._view, self._had_fault = view, True

    def end(self, outcome):
        for watch in self._watches:
            after_run.judge(watch, outcome, self._view)
        is_calm = not (self._had_fault or outcome.was_killed or self._first.unseen or self._first.alarms)
        if is_calm and self._command.job == "deploy" and all(map(after_run.has_all_it_needs, self._watches)):
            require(6, outcome.is_success, f"nothing is wrong, and the run {outcome}")

    def end_repeat(self, outcome):
        """For a run that repeats one with exit code 0."""
        require(6, outcome.is_success, f"the same run again {outcome}")
        changed = set(self._first.replicas) ^ set(self._view.replicas)
        require(6, not changed, f"the same run again changes {names_of(changed)}")
        require(6, self._first == self._view, "the same run again changes a gateway or a host's files")
