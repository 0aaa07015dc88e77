"""Runs the vendor's installers of driver and firmware, in the vendor's order, and checks that the result runs."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import time
from pathlib import Path
from typing import Mapping, Sequence

from .._findings import Findings, describe_errors
from .._host.commands import HostError, require_root, run
from .._host.files import locked, read_settings, read_text
from .._typing import TypedDict
from . import driver, installer_needs
from .installer_needs import Package, installed_version
from .npu_smi import parse_fields

# The role puts the packages here. They are unpacked here too, since /tmp may be mounted noexec.
DIRECTORY = Path("/var/cache/npufleet-ascend/driver")
# This file does not outlast the reboot that it asks for.
_REBOOT_WANTED = Path("/run/npufleet-ascend-driver.reboot")
# The installer's exit codes that mean success.
_INSTALLED = 0
_INSTALLED_BUT_NOT_LOADED = 2
# After a boot the chips take about a minute to answer.
_BOOT_SECONDS = 180
_POLL_SECONDS = 3
_FIELD_OF_PART = {"driver": "Software Version", "firmware": "Firmware Version"}


class InstallResult(TypedDict):
    changed: bool
    diff: list[dict[str, str]]
    # The parts that were not yet installed, in the order in which they go in.
    pending: list[str]
    lacks_user: bool
    reboot_required: bool
    directory: str
    # The driver's version, and whether the host ran it and the firmware already.
    version: str
    is_current: bool


def no_outcome() -> InstallResult:
    return InstallResult(
        changed=False,
        diff=[],
        pending=[],
        lacks_user=False,
        reboot_required=False,
        directory=str(DIRECTORY),
        version="",
        is_current=False,
    )


def bring_to(
    state: str,
    names: Mapping[str, str],
    owner: str | None,
    findings: Findings,
    check_mode: bool,
    outcome: InstallResult,
) -> None:
    """`names` has the packages' file names by part. `outcome` is filled in step by step, to outlast an error."""
    require_root()
    read = (installer_needs.read_package(part, str(DIRECTORY / name), findings) for part, name in names.items())
    packages = [package for package in read if package]
    _raise_errors(findings)
    if state == "running":
        _await_running(packages)
        return
    # An installer that outlived a killed run is waited for.
    with locked(Path("/dev")):
        pending = in_order([package for package in packages if not _is_installed(package)], installed_version("driver"))
        outcome["pending"] = [package.part for package in pending]
        if pending:
            installer_needs.check(pending, installer_needs.read_host(owner), findings)
            _raise_errors(findings)
            outcome["lacks_user"] = installer_needs.missing_user() == installer_needs.DEFAULT_USER
        if state == "intact" and not check_mode:
            _check_archives(pending)
        for package in pending if state == "installed" else ():
            before, after = installed_version(package.part) or "none", package.version
            outcome["diff"].append({"before": f"{package.part}: {before}\n", "after": f"{package.part}: {after}\n"})
            outcome["changed"] = True
            if not check_mode:
                _install(package)
    is_loaded = not _not_running([package for package in packages if _is_installed(package)])
    outcome["reboot_required"] = _REBOOT_WANTED.exists() or not is_loaded
    outcome["version"] = packages[0].version
    outcome["is_current"] = not pending and not outcome["reboot_required"]
    if outcome["reboot_required"] and not pending:  # An earlier run did not get as far as the reboot.
        installer_needs.check_idle(installer_needs.read_host(owner), findings)
        _raise_errors(findings)


def in_order(packages: Sequence[Package], present_driver: str | None) -> list[Package]:
    """The firmware's installer needs a driver, and a new driver may need the new firmware."""
    first = "firmware" if present_driver else "driver"
    return sorted(packages, key=lambda package: package.part != first)


def _raise_errors(findings: Findings) -> None:
    if findings.errors():
        codes = ", ".join(dict.fromkeys(error.code for error in findings.errors()))
        raise HostError(f"[{codes}] {describe_errors(findings)}")


def _unfinished_mark(package: Package) -> Path:
    """An installer that fails halfway may already have written the new version.info."""
    return DIRECTORY / f"{package.part}.unfinished"


def _is_installed(package: Package) -> bool:
    is_there = (installed_version(package.part) or "").lower() == package.version.lower()
    return is_there and not _unfinished_mark(package).exists()


def _check_archives(packages: Sequence[Package]) -> None:
    for package in packages:
        checked = run(["bash", package.path, "--check"], timeout=600, variables={"TMPDIR": str(DIRECTORY)})
        if checked.status != 0:
            raise HostError(f"[driver.package] {package.path} fails its own check: {_last_words(checked.text)}")


def _install(package: Package) -> None:
    before, was_unfinished = installed_version(package.part), _unfinished_mark(package).exists()
    is_upgrade = before is not None
    flags = ["--nox11", "--upgrade" if is_upgrade else "--full", "--quiet"]
    was_for_one_group = read_settings("/etc/ascend_install.info").get("Driver_Install_For_All") == "no"
    if package.part == "driver" and not is_upgrade and not was_for_one_group:
        flags.append("--install-for-all")
    # An installer that is cut off leaves no driver. So it ignores a lost connection, and has no time limit.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    log = DIRECTORY / f"{package.part}.log"
    _unfinished_mark(package).touch()
    with log.open("wb") as output:
        status = subprocess.call(
            ["bash", package.path, *flags],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=str(DIRECTORY),
            env={**os.environ, "TMPDIR": str(DIRECTORY), "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"},
            start_new_session=True,
        )
    said, now = read_text(log), installed_version(package.part)
    if status not in (_INSTALLED, _INSTALLED_BUT_NOT_LOADED) or (now or "").lower() != package.version.lower():
        if now == before and not was_unfinished:  # It refused, and touched nothing.
            _unfinished_mark(package).unlink()
        raise HostError(
            f"the {package.part}'s installer ended with status {status}, and the host now has "
            f"{f'the {package.part} {now}' if now else f'no {package.part}'}: {_last_words(said)} "
            f"(see {log} and /var/log/ascend_seclog/ascend_install.log)"
        )
    if status == _INSTALLED_BUT_NOT_LOADED or re.search(r"reboot (needed|now)", said, re.IGNORECASE):
        _REBOOT_WANTED.touch()
    _unfinished_mark(package).unlink()


def _last_words(output: str) -> str:
    lines = re.sub(r"\x1b\[[0-9;]*m", "", output).strip().splitlines()
    errors = [line.partition("[ERROR]")[2].strip() for line in lines if "[ERROR]" in line]
    return " ".join(errors[:3] or lines[-2:])[:600]


def _not_running(packages: Sequence[Package]) -> str | None:
    """How what the chips run differs from these packages, if it does."""
    try:
        devices = driver.gather(network=False, super_pod=False)["devices"] if packages else []
    except driver.UnknownOutput:  # The driver answers, and a reboot would not make its table readable.
        return None
    except HostError as error:
        return str(error)
    for card in sorted({device["card"] for device in devices}):
        fields = parse_fields(driver.describe_board(card))
        for package in packages:
            # A virtual machine is told NA.
            version = fields.get(_FIELD_OF_PART[package.part], "NA")
            if version.lower() not in (package.version.lower(), "na"):
                return f"card {card} runs the {package.part} {version}, and not {package.version}"
    return None


def _await_running(packages: Sequence[Package]) -> None:
    deadline = time.monotonic() + _BOOT_SECONDS
    while True:
        problem = _not_running(packages)
        if problem is None:
            return
        if time.monotonic() > deadline:
            raise HostError(f"the installation has not taken effect: {problem}")
        time.sleep(_POLL_SECONDS)
