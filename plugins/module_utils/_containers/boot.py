"""Starts our containers at boot. Docker tries only once, perhaps before devices or storage; Podman never does."""

from __future__ import annotations

import contextlib
import shutil
from pathlib import Path

from .._host.files import FileState, file_state, locked, read_text, write_file
from . import reserve
from .generations import ROOT, remove_root_if_empty

_DIRECTORY = ROOT / ".boot"
_SCRIPT = _DIRECTORY / ".start.sh"
_UNIT = Path("/etc/systemd/system/npufleet-ascend.service")
_ENABLED = _UNIT.parent / "multi-user.target.wants" / _UNIT.name
PORTS_FILE = _DIRECTORY / ".ports"
RESERVED_PORTS = "/proc/sys/net/ipv4/ip_local_reserved_ports"

_TEXTS = {
    _SCRIPT: f"""\
[ -s {PORTS_FILE} ] && echo "$(cat {PORTS_FILE}),$(cat {RESERVED_PORTS})" > {RESERVED_PORTS}
# Each file here names a container that should run, and holds the name of its runtime.
for wanted in {_DIRECTORY}/*; do
    while [ -e "$wanted" ] && ! "$(cat "$wanted")" start "${{wanted##*/}}" >/dev/null 2>&1; do sleep 3; done &
done
wait
""",
    _UNIT: f"""\
[Unit]
Description=Start the containers of npufleet.ascend once their devices and weights are there
Wants=network-online.target
After=network-online.target docker.service

[Service]
ExecStart=/bin/sh {_SCRIPT}
RemainAfterExit=yes
KillMode=process

[Install]
WantedBy=multi-user.target
""",
}


def want(container: str, runtime: str) -> None:
    """Has the container started at each boot. If that cannot be written, the container still runs now."""
    reserve.write_or_warn(f"the files that start {container} at boot", lambda: _write(container, runtime))


def _write(container: str, runtime: str) -> None:
    with locked(ROOT.parent):
        for directory in (_DIRECTORY, _ENABLED.parent):
            directory.mkdir(parents=True, exist_ok=True)
        for path, file in _stale(container, runtime).items():
            write_file(path, file)
        with contextlib.suppress(FileExistsError):
            _ENABLED.symlink_to(_UNIT)


def wanted_containers() -> list[str]:
    return [path.name for path in _DIRECTORY.glob("[!.]*")]


def damaged_files(container: str, runtime: str) -> list[str]:
    """The container's own file if it differs, and the files that all containers share if they are missing or empty."""
    return [str(path) for path in _stale(container, runtime) if path not in _TEXTS or not read_text(path)]


def stale_files() -> dict[Path, FileState]:
    """Of the files that all containers share, those that differ from what is wanted."""
    wanted = {path: FileState(text, 0o644, 0) for path, text in _TEXTS.items() if _DIRECTORY.is_dir()}
    return {path: file for path, file in wanted.items() if file_state(path) != file}


def unwant(container: str) -> None:
    """Undoes `want`. The unit goes with the last container."""
    with locked(ROOT.parent):
        _remove(_DIRECTORY / container)
        if _DIRECTORY.is_dir() and not any(_DIRECTORY.glob("[!.]*")):
            _remove(_ENABLED)
            _remove(_UNIT)
            shutil.rmtree(_DIRECTORY)
            remove_root_if_empty()


def _stale(container: str, runtime: str) -> dict[Path, FileState]:
    wanted = {path: FileState(text, 0o644, 0) for path, text in {**_TEXTS, _DIRECTORY / container: runtime}.items()}
    return {path: file for path, file in wanted.items() if file_state(path) != file}


def _remove(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        path.unlink()
