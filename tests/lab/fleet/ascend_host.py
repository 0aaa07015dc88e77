"""What Huawei's installer would have put on an NPU server, with stand-ins for its tools."""

from __future__ import annotations

from pathlib import Path

from ..standins import driver, hccn_conf
from ..standins.driver import Device, Driver
from .commands import run
from .driver_packages import prepare_server
from .layout import Host, write_file
from .node import Node
from .standin_files import entry_script, standin_sources

DEVICE_COUNT = {"a2": 8, "a3": 16, "310p": 8, "950": 8}
NPU_NETWORKS = ("198.51.100", "203.0.113")
TOOL_MODULES = (
    "__init__",
    "driver",
    "fabric",
    "hccn_conf",
    "hccn_reports",
    "hccn_tool",
    "installer",
    "npu_smi",
    "npu_smi_table",
    "occupancy",
)

INSTALL_INFO = """\
UserName=HwHiAiUser
UserGroup=HwHiAiUser
Driver_Install_Path_Param=/usr/local/Ascend
Driver_Install_Type=full
Driver_Install_For_All=no
Firmware_Install_Path_Param=/usr/local/Ascend
Firmware_Install_Type=full
"""


def build_driver_package(tree: Path, hardware: str) -> None:
    """The files that are the same on every server, under `tree`."""
    # Containers mount lib64, so the tools work there too.
    library = f"{driver.LIBRARY}/standin"
    files = {
        "/etc/ascend_install.info": INSTALL_INFO,
        "/usr/local/Ascend/driver/version.info": f"Version={driver.VERSION}\npackage_version={driver.VERSION}\n",
        "/usr/local/Ascend/driver/include/ascend_hal.h": "",
        "/usr/local/Ascend/firmware/version.info": f"Version={driver.FIRMWARE_VERSION}\n",
        "/usr/local/dcmi/libdcmi.so": "",
        f"{driver.LIBRARY}/driver/libascend_hal.so": "",
        f"{driver.LIBRARY}/common/libc_sec.so": "",
    }
    for name, text in standin_sources().items():
        if name.removeprefix("standins/").removesuffix(".py") in TOOL_MODULES:
            files[f"{library}/{name}"] = text
    for device in range(DEVICE_COUNT[hardware]):
        files[driver.occupancy_file(device)] = ""
    tools = {"/usr/local/bin/npu-smi": "npu_smi", "/usr/local/sbin/npu-smi": "npu_smi"}
    if hardware == "950":
        files.update(dict.fromkeys((*driver.FABRIC_FILES_OF_950, "/usr/bin/urma_admin"), "{}"))
        libraries = ("liburma.so.0", "liburma_common.so.0", "libummu.so.1", "urma/liburma-udma.so")
        files.update({f"/usr/lib64/{name}": "" for name in (*libraries, "libnl-3.so.200", "libnl-genl-3.so.200")})
    elif hardware != "310p":
        tools["/usr/local/Ascend/driver/tools/hccn_tool"] = "hccn_tool"
    for path, text in files.items():
        write_file(tree / path.lstrip("/"), text)
    for path, module in tools.items():
        write_file(tree / path.lstrip("/"), entry_script(library, module), 0o755)
    run("/usr/bin/python3", "-m", "compileall", "-q", tree / library.lstrip("/"))


def install_driver(node: Node, package: Path) -> None:
    run("cp", "-a", f"{package}/.", node.overlay_tree)
    (node.private_tree / "var/queue_schedule").mkdir()
    hardware = node.lab.shape.hardware
    prepare_server(node, hardware)
    devices = [_device(node.host, hardware, device) for device in range(DEVICE_COUNT[hardware])]
    root = str(node.overlay_tree)
    Driver(node.host.name, node.host.number, hardware, devices, root).save()
    if hardware in ("a2", "a3"):
        for device in devices:
            hccn_conf.persist(device, tuple(hccn_conf.KEY_OF_SETTING), root)


def _device(host: Host, hardware: str, device_id: int) -> Device:
    device = Device(device_id)
    if hardware == "310p":
        return device
    if hardware == "a3":
        block, position = divmod(host.number - 1, 15)
        first = 16 * position + 1
    else:
        block, position = divmod(host.number - 1, 24)
        first = 10 * (position + 1) + 1
    device.address = f"{NPU_NETWORKS[block]}.{first + device_id}"
    device.netmask = "255.255.255.0"
    device.gateway = device.netdetect = f"{NPU_NETWORKS[block]}.254"
    return device
