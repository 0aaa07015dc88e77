"""Installs what the lab needs and the machine lacks."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from .commands import SYSTEM_PATH, LabError, run, say

PACKAGE_OF_PROGRAM = {
    "catatonit": "catatonit",
    "curl": "curl",
    "docker-registry": "docker-registry",
    "dockerd": "docker.io",
    "haproxy": "haproxy",
    "ip": "iproute2",
    "make": "make",
    "nft": "nftables",
    "openssl": "openssl",
    "podman": "podman",
    "ps": "procps",
    "redis-server": "redis-server",
    "ssh": "openssh-client",
    "sshd": "openssh-server",
    "/usr/bin/python3": "python3",
}
SERVICE_POLICY = Path("/usr/sbin/policy-rc.d")


def find_program(name: str) -> str | None:
    return shutil.which(name, path=SYSTEM_PATH)


def install_missing(package_of_program: Mapping[str, str] = PACKAGE_OF_PROGRAM) -> None:
    missing = _missing_packages(package_of_program)
    if not missing:
        return
    if "docker.io" in missing and Path("/snap/bin/docker").exists():
        raise LabError("this machine's Docker is a snap, which nodes cannot run and the lab will not replace")
    if not find_program("apt-get"):
        raise LabError(f"install the equivalents of these Debian packages first: {' '.join(missing)}")
    say(f"installing with apt, with no service started or enabled: {' '.join(missing)}")
    before = _installed_packages()
    _apt("update")
    try:
        with _services_held_back():
            _apt("install", "--yes", "--no-install-recommends", "--no-remove", *missing)
    finally:
        _disable_services(_installed_packages() - before)


def make_venv(repository: Path) -> None:
    made = subprocess.run(
        ["make", "-s", "-C", str(repository), "venv"], stdin=subprocess.DEVNULL, stdout=sys.stderr, check=False
    )
    if made.returncode:
        raise LabError("`make venv` failed")


def _missing_packages(package_of_program: Mapping[str, str]) -> list[str]:
    missing = [package for program, package in package_of_program.items() if not find_program(program)]
    if subprocess.run([sys.executable, "-c", "import ensurepip"], capture_output=True, check=False).returncode:
        missing.append("python3-venv")
    return missing


def _apt(*arguments: str) -> None:
    result = subprocess.run(
        ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300", *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        env={**os.environ, "PATH": SYSTEM_PATH, "DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"},
        check=False,
    )
    if result.returncode:
        raise LabError(f"apt-get {arguments[0]} failed:\n{result.stdout[-2000:]}{result.stderr}")


def _installed_packages() -> set[str]:
    rows = run("dpkg-query", "--show", "--showformat=${db:Status-Status} ${binary:Package}\n").splitlines()
    return {row.split()[1] for row in rows if row.startswith("installed ")}


@contextmanager
def _services_held_back() -> Iterator[None]:
    """Debian's packages start their daemons unless this policy script forbids it."""
    original = SERVICE_POLICY.with_name("policy-rc.d.before-lab")
    if os.path.lexists(SERVICE_POLICY) and not os.path.lexists(original):
        SERVICE_POLICY.rename(original)
    try:
        SERVICE_POLICY.write_text("#!/bin/sh\nexit 101\n")
        SERVICE_POLICY.chmod(0o755)
        yield
    finally:
        SERVICE_POLICY.unlink(missing_ok=True)
        if os.path.lexists(original):
            original.rename(SERVICE_POLICY)


def _disable_services(packages: set[str]) -> None:
    if not packages:
        return
    for path in map(Path, run("dpkg-query", "--listfiles", *sorted(packages)).splitlines()):
        if path.parent == Path("/etc/init.d"):
            run("update-rc.d", path.name, "disable", check=False)
        elif path.match("systemd/system/*") and path.suffix in (".service", ".socket", ".timer"):
            tool = "systemctl" if find_program("systemctl") else "deb-systemd-helper"
            run("env", "DPKG_MAINTSCRIPT_PACKAGE=lab", tool, "disable", path.name, check=False)
