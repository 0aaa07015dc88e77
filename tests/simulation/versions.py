"""Which version a service should run, worked out from what its operator did and from what was seen to run.

Where the manual leaves a choice, such as whether a rollback that was killed at once has pinned the service, every
choice is kept until the fleet shows which one was taken.
"""

from dataclasses import dataclass

from .view import VersionView

# Among the pins, this stands for none.
INVENTORY = None


@dataclass
class _Entry:
    version: VersionView
    # A run with exit code 0 had the whole service on it, so a rollback must not pass over it.
    is_certain: bool = False
    was_rolled_back_from: bool = False


class Versions:
    """Of one served name."""

    def __init__(self):
        # Oldest first.
        self._entries = []
        self.pins = {INVENTORY}
        # The release and the size that the inventory had when the service was pinned.
        self._pinned_against = None
        self._is_unfinished = False
        # Flawed releases that no gate could have stopped, and that clients have met since.
        self.accepted = set()

    def is_wanted(self, version, service, newest_build):
        """Whether a deploy may bring the service to this version."""
        pins = self._pins_for(service)
        if version in pins:
            return True
        if INVENTORY not in pins or (version.release, version.size) != (service.release, service.size):
            return False
        if service.pull == "always":
            return version.build == newest_build
        last = self._entries[-1] if self._entries else None
        is_resolved = last and last.is_certain and last.version[:2] == version[:2]
        return not is_resolved or last.version.build == version.build

    def sizes(self, service):
        """Those that its replicas may have after a deploy."""
        return {service.size if pin is INVENTORY else pin.size for pin in self._pins_for(service)}

    def is_pinned(self, service):
        return INVENTORY not in self._pins_for(service)

    def before_deploy(self, service, newest_build):
        """After a deploy of another version has begun, a pin may have ended even if the edit is taken back."""
        has_new_build = service.pull == "always" and all(e.version.build != newest_build for e in self._entries)
        if self._is_edited(service) or has_new_build:
            self.pins = self.pins | {INVENTORY}

    def _is_edited(self, service):
        return (service.release, service.size) != self._pinned_against

    def _pins_for(self, service):
        return {INVENTORY} if self._is_edited(service) else self.pins

    def note_start(self, version, service):
        """A deploy has started a version that did not run before."""
        if version not in self._pins_for(service):
            self._entries.append(_Entry(version))

    def note_deployed(self, version, service):
        """A deploy with exit code 0 has the whole service on this version."""
        if version in self._pins_for(service):
            is_also_the_inventorys = version[:2] == self._pinned_against
            self.pins = {version} | (self.pins & {INVENTORY} if is_also_the_inventorys else set())
            return
        self.pins = {INVENTORY}
        if not self._entries or self._entries[-1].version != version:
            self._entries.append(_Entry(version))
        for entry in self._entries:
            entry.was_rolled_back_from = entry.was_rolled_back_from and entry.version != version
        self._entries[-1].is_certain = True

    def note_rename(self):
        """The manual does not say that a history or a pin follows a service to its new name."""
        self.pins = self.pins | {INVENTORY}
        for entry in self._entries:
            entry.is_certain = False

    def rollback_targets(self, service, present):
        """The versions that a rollback may go to from those that are `present`, and whether it has to find one."""
        newest = max((at for at, entry in enumerate(self._entries) if entry.version in present), default=0)
        targets = set()
        if self._entries and self._entries[newest].version.release != service.release and INVENTORY in self.pins:
            # The last update has gone back by itself, so the operator may mean that one.
            targets.add(self._entries[newest].version)
        # A rollback that did not end is finished by the next.
        targets |= {pin for pin in self.pins if pin is not INVENTORY and (present != {pin} or self._is_unfinished)}
        left = {entry.version for entry in self._entries if entry.was_rolled_back_from}
        for entry in reversed(self._entries[:newest]):
            version = entry.version
            if version in left or version == self._entries[newest].version:
                continue
            if not version.flaw or version.release in self.accepted:
                targets.add(version)
                if entry.is_certain:
                    return targets, True
        return targets, False

    def note_rollback(self, service, present, reached, targets, is_success):
        """`reached` is None where the run did not show which of the targets it was going to."""
        if reached is None and not targets:
            return
        self._is_unfinished = not is_success
        self.pins = {reached} if reached else self.pins | targets
        self._pinned_against = service.release, service.size
        if all(entry.version[:2] != self._pinned_against for entry in self._entries):
            # The inventory has a version that no run has started, and that the rollback was thus not about.
            self.pins.add(INVENTORY)
        newest = next((entry for entry in reversed(self._entries) if entry.version in present), None)
        if newest and newest.version != reached:
            newest.is_certain = False
            newest.was_rolled_back_from = newest.was_rolled_back_from or reached is not None
