"""Control groups: the record of which processes belong to the lab, and the root under which nodes put containers."""

from __future__ import annotations

import json
import os
import signal
from contextlib import suppress
from pathlib import Path

from . import kernel
from .commands import LabError, wait_until
from .layout import Lab

MOUNT = Path("/sys/fs/cgroup")
# Version 2 lets a group have processes or controlled children, never both.
V2_LEAF = "init.scope"


def is_v2() -> bool:
    return (MOUNT / "cgroup.controllers").exists()


class Cgroup:
    """One group by the same name in every hierarchy."""

    def __init__(self, directories: list[Path]) -> None:
        self.directories = directories

    @classmethod
    def create_for(cls, lab: Lab) -> Cgroup:
        parents = [MOUNT] if is_v2() else [MOUNT / name / own.lstrip("/") for name, own in _v1_hierarchies().values()]
        group = cls(parents).child(f"ascend-lab-{lab.name}")
        # Recorded first, so that `down` finds whatever an interrupted `up` made.
        draft = lab.state / "cgroups.draft"
        draft.write_text(json.dumps([str(directory) for directory in group.directories]))
        draft.replace(lab.state / "cgroups.json")
        return group.create()

    @classmethod
    def of(cls, lab: Lab) -> Cgroup:
        record = lab.state / "cgroups.json"
        return cls([Path(directory) for directory in json.loads(record.read_text())] if record.exists() else [])

    def child(self, name: str) -> Cgroup:
        return Cgroup([directory / name for directory in self.directories])

    def create(self) -> Cgroup:
        for directory in self.directories:
            directory.mkdir(exist_ok=True)
            if is_v2():
                _delegate_controllers(directory.parent)
            elif (directory / "cpuset.cpus").exists():
                # A new cpuset is empty and accepts no process.
                for name in ("cpuset.cpus", "cpuset.mems"):
                    (directory / name).write_text((directory.parent / name).read_text())
        return self

    def wrap(self, argv: list[str]) -> list[str]:
        """A command line that joins this group and then becomes `argv`."""
        leaves = [path / V2_LEAF if (path / V2_LEAF).exists() else path for path in self.directories]
        script = 'while [ "$1" != -- ]; do echo 0 > "$1/cgroup.procs" || exit; shift; done; shift; exec "$@"'
        return ["sh", "-c", script, "lab", *map(str, leaves), "--", *argv]

    def processes(self) -> set[int]:
        found: set[int] = set()
        for directory in self._descendants():
            with suppress(OSError):
                found.update(map(int, (directory / "cgroup.procs").read_text().split()))
        return found - {0}

    def cpu_seconds(self) -> float:
        """What the group's processes have used, those that have ended included."""
        if is_v2():
            return int((self.directories[0] / "cpu.stat").read_text().split()[1]) / 1e6
        counters = (directory / "cpuacct.usage" for directory in self.directories)
        return sum(int(counter.read_text()) for counter in counters if counter.exists()) / 1e9

    def destroy(self) -> None:
        if not wait_until(self._kill_and_remove, 60):
            raise LabError(f"processes {sorted(self.processes())} of {self.directories[0]} do not end")

    def _kill_and_remove(self) -> bool:
        for pid in self.processes():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for directory in self._descendants():
            # A paused container cannot die until it thaws.
            if (directory / "freezer.state").exists():
                with suppress(OSError):
                    (directory / "freezer.state").write_text("THAWED")
            with suppress(OSError):
                directory.rmdir()
        return not any(directory.exists() for directory in self.directories)

    def _descendants(self) -> list[Path]:
        return [Path(path) for top in self.directories for path, _, _ in os.walk(top, topdown=False)]


def mount_own_view(target: Path) -> None:
    """Shows a node, from inside its cgroup namespace, its own group as the root."""
    if is_v2():
        kernel.mount("cgroup2", target)
        (target / V2_LEAF).mkdir(exist_ok=True)
        for pid in (target / "cgroup.procs").read_text().split():
            if pid != "0":
                (target / V2_LEAF / "cgroup.procs").write_text(pid)
        _delegate_controllers(target)
        return
    kernel.mount("tmpfs", target, "mode=755")
    for controllers, (name, _) in _v1_hierarchies().items():
        kernel.mount("cgroup", target / name, f"none,{controllers}" if "=" in controllers else controllers)
        if "," in name:
            for alias in name.split(","):
                (target / alias).symlink_to(name)


def _v1_hierarchies() -> dict[str, tuple[str, str]]:
    """For each mounted hierarchy's controllers: its directory name, and this process's group in it."""
    hierarchies = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        name = controllers.removeprefix("name=")
        if name and (MOUNT / name).is_dir():
            hierarchies[controllers] = (name, own)
    return hierarchies


def _delegate_controllers(directory: Path) -> None:
    for controller in (directory / "cgroup.controllers").read_text().split():
        # Runtimes do without a controller that the machine keeps back.
        with suppress(OSError):
            (directory / "cgroup.subtree_control").write_text(f"+{controller}")
