"""The vendor's driver and firmware packages, and what their installer needs of a host.

An upgrade removes the old driver before it looks at the kernel, so all of this has to be known beforehand.
"""

from __future__ import annotations

import os
import platform
import pwd
import re
import shutil
from glob import glob
from pathlib import Path
from typing import NamedTuple, Sequence

from .._findings import Findings
from .._host.commands import HostError, find_program, run
from .._host.files import read_settings, read_text
from . import driver
from .device_network import list_containers
from .hardware import FAMILIES, family_of

DEFAULT_USER = "HwHiAiUser"
_NAME = re.compile(
    r"(?:Ascend-hdk-(?P<chip>\w+)|Atlas-(?P<product>\w+)-hdk)-npu-(?P<part>driver|firmware)_(?P<version>\d[\w.]*?)"
    r"(?:_linux-(?P<machine>aarch64|x86[-_]64))?\.run",
    re.IGNORECASE,
)
_EXAMPLES = {
    "driver": "Ascend-hdk-910b-npu-driver_25.5.1_linux-aarch64.run",
    "firmware": "Ascend-hdk-910b-npu-firmware_7.8.0.6.201.run",
}
# The installer's check_tools.conf. Of names with a | between them, one is enough.
_PROGRAMS = (
    "awk basename chattr chmod chown cksum dirname expr find grep groups head id ifconfig ldconfig ln lsattr lspci "
    "modinfo modprobe ps readlink rev sed systemctl tail test touch tty udevadm update-rc.d|chkconfig useradd wc which"
)
_LEAST_FREE_MIB = 300
_DEVICE_FILE = re.compile(r"/dev/(davinci(\d+|_manager)|devmm_svm|hisi_hdc)")


class Package(NamedTuple):
    # driver or firmware.
    part: str
    path: str
    version: str
    hardware: str
    # The CPU that the package is for. None for firmware, which suits any CPU.
    machine: str | None


class HostState(NamedTuple):
    machine: str
    # The families of the chips on the PCI bus. None if lspci is missing.
    hardware: set[str] | None
    missing_programs: list[str]
    # What DKMS lacks to build the driver for the running kernel, and the kernels that a boot may start in its place.
    missing_for_build: list[str]
    newer_kernels: list[str]
    free_mib: int
    # The directories of the install path that root does not own.
    not_owned_by_root: list[str]
    missing_user: str | None
    firmware: str | None
    # What has a device open, each as a phrase.
    holders: list[str]


def read_package(part: str, path: str, findings: Findings) -> Package | None:
    """The name says all that is needed, so a host that is up to date is not sent the file."""
    name = os.path.basename(path)
    found = _NAME.fullmatch(name)
    # In these names, and only there, a bare 910b means A2.
    hardware = found and family_of(re.sub(r"(?i)^910b$", "a2", found["chip"] or found["product"]))
    is_whole = found and found["part"].lower() == part and "_" not in found["version"]
    if found and hardware and is_whole and (found["machine"] or part == "firmware"):
        return Package(part, path, found["version"], hardware, found["machine"] and found["machine"].replace("-", "_"))
    fix = f"give the vendor's .run file under its own name, such as {_EXAMPLES[part]}; patches are not supported"
    findings.refuse("driver.package", f"{name} is not named like a {part} package for A2, A3 or 310P", fix)
    return None


def check(packages: Sequence[Package], host: HostState, findings: Findings) -> None:
    """`packages` are those that have to be installed."""
    for package in packages:
        name = os.path.basename(package.path)
        if package.machine not in (None, host.machine):
            message = f"{name} is for {package.machine}, and the host is {host.machine}"
            findings.refuse("driver.package", message, "give this host the package for its CPU")
        if host.hardware is not None and package.hardware not in host.hardware:
            message = f"{name} is for {package.hardware}, and lspci shows {', '.join(host.hardware) or 'no NPU'}"
            findings.error("driver.package", message, "set ascend_driver for each group of hosts, or use --limit")
    check_idle(host, findings)
    if host.missing_programs:
        fix = "install them; lspci is in the package pciutils, and ifconfig in net-tools"
        findings.error("driver.needs", f"the installer needs {', '.join(host.missing_programs)}", fix)
    if host.free_mib <= _LEAST_FREE_MIB:
        message = f"the installer needs over {_LEAST_FREE_MIB} MiB under its path, and {host.free_mib} are free"
        findings.error("driver.needs", message, "make room there")
    if any(package.part == "driver" for package in packages):
        _check_for_driver(packages[0].hardware, host, findings)


def check_idle(host: HostState, findings: Findings) -> None:
    if host.holders:
        message = f"the driver cannot change while a device is in use: {'; '.join(host.holders[:4])}"
        findings.error("device.busy", message, "stop that first; an idle container or an exporter counts too")


def _check_for_driver(hardware: str, host: HostState, findings: Findings) -> None:
    if host.missing_for_build:
        message = f"the driver cannot be built for the running kernel without {', '.join(host.missing_for_build)}"
        fix = "install them; if the package's own modules were built for this kernel, ignore this finding"
        findings.error("driver.headers", message, fix)
    if host.newer_kernels:
        message = f"a reboot may start the kernel {host.newer_kernels[-1]}, for which the driver may not be built"
        findings.warning("driver.kernel", message, "boot the kernel that you want to keep, and then install")
    if host.not_owned_by_root:
        findings.error("driver.needs", f"root does not own {', '.join(host.not_owned_by_root)}", "give it to root")
    if host.missing_user not in (None, DEFAULT_USER):  # The role creates the default user.
        findings.error("driver.needs", f"the driver's user {host.missing_user} does not exist", "create it again")
    if hardware == "a2" and (host.firmware or "").split(".")[1:2] == ["11"]:
        message = f"the installer refuses cards with the firmware {host.firmware}"
        findings.error("driver.needs", message, "install the driver 23.0.RC1 with its firmware first")


def installed_version(part: str) -> str | None:
    prefix = read_settings("/etc/ascend_install.info").get(f"{part.title()}_Install_Path_Param")
    return read_settings(f"{prefix or driver.driver_prefix()}/{part}/version.info").get("Version")


def read_host(leaving_owner: str | None) -> HostState:
    """The containers of `leaving_owner` will be stopped before the installer runs, so they are not in its way."""
    prefix, kernel = Path(driver.driver_prefix()), platform.release()
    directories = [path for path in (prefix, *prefix.parents) if path.exists()]
    kernels = sorted((Path(path).parent.name for path in glob("/lib/modules/*/kernel")), key=_numbers)
    return HostState(
        machine=platform.machine(),
        hardware=_hardware_on_the_bus(),
        missing_programs=[
            names.replace("|", " or ") for names in _PROGRAMS.split() if not any(map(find_program, names.split("|")))
        ],
        missing_for_build=_missing_for_build(kernel),
        newer_kernels=[other for other in kernels if _numbers(other) > _numbers(kernel)],
        free_mib=shutil.disk_usage(str(directories[0])).free >> 20,
        # An upgrade lets this pass.
        not_owned_by_root=[]
        if installed_version("driver")
        else [str(path) for path in directories if path.stat().st_uid],
        missing_user=missing_user(),
        firmware=installed_version("firmware"),
        holders=_holders(leaving_owner),
    )


def missing_user() -> str | None:
    """The driver's user, if the host does not have it."""
    user = read_settings("/etc/ascend_install.info").get("UserName") or DEFAULT_USER
    try:
        pwd.getpwnam(user)
    except KeyError:
        return user
    return None


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _hardware_on_the_bus() -> set[str] | None:
    listing = run(["lspci", "-nn"])
    found = {name for name, family in FAMILIES.items() if f"19e5:{family.pci_id}" in listing.stdout}
    return found if listing.status == 0 else None


def _missing_for_build(kernel: str) -> list[str]:
    """Asks the package managers as the installer does. It overlooks what was installed in another way."""
    rpms = run(["rpm", "-qa"]).stdout

    def has_deb(name: str) -> bool:
        return "Status: install ok installed" in run(["dpkg-query", "-s", name]).stdout

    missing = [name for name in ("dkms", "gcc") if not has_deb(name) and name not in rpms]
    if not has_deb(f"linux-headers-{kernel}"):
        lacking = [kind for kind in ("headers", "devel") if not re.search(f"kernel-.*{kind}-{re.escape(kernel)}", rpms)]
        missing += [f"kernel-{kind}-{kernel}" for kind in lacking] if rpms else [f"linux-headers-{kernel}"]
    build = f"/lib/modules/{kernel}/build"
    return missing or ([] if os.path.isdir(build) else [f"the kernel headers in {build}"])


def _holders(leaving_owner: str | None) -> list[str]:
    containers = list_containers()
    active = [container for container in containers if container["active"] and container["devices"]]
    leaving = [container for container in containers if leaving_owner and container["owner"] == leaving_owner]
    holders = [f"the container {container['name']}" for container in active if container not in leaving]
    known_ids = [container["id"] for container in (*active, *leaving)]
    for pid in sorted({path.split("/")[2] for path in glob("/proc/[0-9]*/fd/*") if _is_device(path)}, key=int):
        if not any(known in read_text(f"/proc/{pid}/cgroup") for known in known_ids):
            holders.append(f"process {pid} ({read_text(f'/proc/{pid}/comm').strip()})")
    try:
        devices = driver.gather(network=False, super_pod=False)["devices"]
    except HostError:  # There is no driver yet.
        devices = []
    held = {device for container in active for device in container["devices"]}
    unexplained = (device for device in devices if device["pids"] and device["id"] not in held)
    return holders or [f"process {device['pids'][0]} on device {device['id']}" for device in unexplained]


def _is_device(descriptor: str) -> bool:
    try:
        return bool(_DEVICE_FILE.fullmatch(os.readlink(descriptor)))
    except OSError:  # It has been closed meanwhile.
        return False
