"""Packages of driver and firmware for the lab, and what their installer looks for on a server."""

from __future__ import annotations

import hashlib
import os
import platform
from pathlib import Path

from ..standins.driver import LIBRARY
from ..standins.npu_smi import PCI_DEVICE_ID
from .layout import write_file
from .node import Node

NAMES = {"a2": "Ascend-hdk-910b-npu", "a3": "Atlas-A3-hdk-npu", "310p": "Ascend-hdk-310p-npu"}
# The installer only asks whether these are there. Nothing on a node may act on the machine's kernel.
_PRESENT_ONLY = ("modprobe", "modinfo", "udevadm", "ifconfig", "chattr", "lsattr", "systemctl", "update-rc.d")

# Like the vendor's, it is a shell script before an archive, and checks the archive first.
_HEADER = """\
#!/bin/bash
if [ "$(tail -n +7 "$0" | sha256sum)" != "{checksum}  -" ]; then
    echo "Verifying archive integrity... Error in SHA256 checksums" >&2; exit 2
fi
tail -n +7 "$0" | /usr/bin/python3 -IS - "$@"
exit
"""


def write_packages(directory: Path, hardware: str, driver: str, firmware: str) -> list[Path]:
    """Returns the driver's file and the firmware's."""
    machine, paths = platform.machine(), []
    names = {"driver": f"{driver}_linux-{machine.replace('_', '-')}", "firmware": firmware}
    for part, version in (("driver", driver), ("firmware", firmware)):
        archive = (
            f"import sys\nsys.path.insert(0, '{LIBRARY}/standin')\nfrom standins.installer import Installer\n"
            f"sys.exit(Installer{(part, version, _pci_id(hardware), machine)!r}.main(sys.argv[1:]))\n"
        )
        paths.append(directory / f"{NAMES[hardware]}-{part}_{names[part]}.run")
        write_file(paths[-1], _HEADER.format(checksum=hashlib.sha256(archive.encode()).hexdigest()) + archive)
    return paths


def prepare_server(node: Node, hardware: str) -> None:
    """Gives a node the programs, the chips on its bus, and the kernel headers."""
    tree, kernel = node.overlay_tree, platform.release()
    chip = f"Processing accelerators [1200]: Huawei Technologies Co., Ltd. Device [19e5:{_pci_id(hardware)}] (rev 20)"
    write_file(tree / "usr/bin/lspci", f"#!/bin/sh\necho 'c1:00.0 {chip}'\n", 0o755)
    for name in _PRESENT_ONLY:
        if not any(os.path.exists(f"/usr/{place}/{name}") for place in ("bin", "sbin")):
            write_file(tree / "usr/sbin" / name, f"#!/bin/sh\necho 'the lab has no {name}' >&2\nexit 1\n", 0o755)
    (tree / f"usr/lib/modules/{kernel}/build").mkdir(parents=True)
    fields = "Status: install ok installed\nVersion: 1\nArchitecture: all\nMaintainer: lab\nDescription: -\n"
    entries = (f"Package: {name}\n{fields}" for name in ("dkms", "gcc", f"linux-headers-{kernel}"))
    write_file(node.private_tree / "var/lib/dpkg/status", "\n".join(entries))


def _pci_id(hardware: str) -> str:
    return PCI_DEVICE_ID[hardware].lower().removeprefix("0x")
