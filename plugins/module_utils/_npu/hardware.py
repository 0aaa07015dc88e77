"""The Ascend product families: what each has, and the names by which people and tools call them."""

from __future__ import annotations

import re
from typing import NamedTuple

ROOT_INFO = "/etc/hccl_rootinfo.json"


class Family(NamedTuple):
    # Regular expressions: for whole names of chips and products, and for a word in an image's tag.
    names: str
    in_tags: str
    # Its device id on the PCI bus, under the vendor id 19e5.
    pci_id: str
    devices: int = 8
    highest_device_id: int = 15
    memory_gib: int = 64
    # The end of a name that has another size of memory, and that size.
    other_memory: tuple[str, int] | None = None
    # What the driver and CANN keep of each device's memory.
    reserved_gib: float = 3
    has_fp8: bool = False
    works_across_hosts: bool = True
    # Whether each device has a network port that hccn_tool reads and sets.
    has_ports: bool = True
    # Whether npu-smi knows the links between the chips of a host as HCCS.
    has_hccs: bool = True
    control_devices: tuple[str, ...] = ("/dev/davinci_manager", "/dev/devmm_svm", "/dev/hisi_hdc")
    # These are given to a container where the host has them. A plan without a host expects the usual devices.
    usual_devices: tuple[str, ...] = ()
    rare_devices: tuple[str, ...] = ()
    # The files in which the operator describes a fabric that we can neither read nor set.
    fabric_files: tuple[str, ...] = ()


# A bare 910B is the first generation, and a bare Ascend910 is A3.
FAMILIES = {
    "a2": Family(
        names=r"(atlas)?((800|900|200|300)[it]?)?a2(box16|pod)?|(ascend)?910b([1-4]|2c|41)",
        in_tags=r"(800[it])?a2|(ascend)?910b[1-4]?",
        pci_id="d802",
    ),
    "a3": Family(
        names=r"(atlas)?((800|900)[it]?)?a3(superpod)?|ascend910|(ascend)?910(c|93(\d\d)?)",
        in_tags=r"(800[it])?a3|(ascend)?910c",
        pci_id="d803",
        devices=16,
    ),
    "310p": Family(
        names=r"(ascend)?310p\d?|(atlas)?300i(duo|pro)",
        in_tags=r"(ascend)?310p[1-7]?|300i(duo|pro)?",
        pci_id="d500",
        highest_device_id=31,
        memory_gib=43,
        reserved_gib=1,
        works_across_hosts=False,
        has_ports=False,
        has_hccs=False,
    ),
    "950": Family(
        names=r"(atlas|ascend)?(a5|950(dt|pr)?(9\w{3})?)",
        in_tags=r"a5|(ascend)?950(dt|pr)?",
        pci_id="d806",
        highest_device_id=63,
        memory_gib=96,
        other_memory=(r"pr(9\w{3})?", 128),
        has_fp8=True,
        has_ports=False,
        has_hccs=False,
        control_devices=("/dev/davinci_manager", "/dev/hisi_hdc"),
        usual_devices=("/dev/ummu", "/dev/uburma"),
        rare_devices=("/dev/devmm_svm",),
        fabric_files=(ROOT_INFO, "/etc/hixlep", "/lib/route.conf"),
    ),
}
CHOICES = ", ".join(FAMILIES)


def family_of(name: str) -> str | None:
    return next((key for key, family in FAMILIES.items() if re.fullmatch(family.names, _squeezed(name))), None)


def memory_gib(family: Family, name: str) -> int:
    ending, size = family.other_memory or ("", family.memory_gib)
    return size if re.search(f"{ending}$", _squeezed(name)) else family.memory_gib


def has_ports(hardware: str | None) -> bool:
    """A chip that we do not know is asked all the same."""
    return hardware is None or FAMILIES[hardware].has_ports


def _squeezed(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())
