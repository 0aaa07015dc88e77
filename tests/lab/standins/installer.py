"""The stand-in for the installers of driver and firmware, in the order of the driver's install.sh.

No source of the firmware's installer is published. Its lines are those of a published log.
"""

from __future__ import annotations

import glob
import os
import platform
import re
import shutil
import subprocess
import time
from contextlib import suppress

from .driver import PREFIX, Driver, installed_version

INSTALL_INFO = "/etc/ascend_install.info"
LOG = "/var/log/ascend_seclog/ascend_install.log"
# With this file on a node, the chips cannot be reset while it runs.
NO_HOT_RESET = "/etc/standin-no-hot-reset"
TOOLS = (
    "which",
    "update-rc.d",
    "chattr",
    "lspci",
    "ifconfig",
    "modprobe",
    "udevadm",
    "modinfo",
    "useradd",
    "systemctl",
)
FLAGS = ("--nox11", "--quiet", "--full", "--upgrade", "--force", "--install-for-all", "--check", "--version")
DEVICE_FILE = r"/dev/(davinci\d+|davinci_manager|devmm_svm|hisi_hdc)"
FAILED, NEEDS_REBOOT = 1, 2


class Failure(Exception):
    pass


class Installer:
    def __init__(self, part: str, version: str, pci_id: str, machine: str) -> None:
        self.part, self.version, self.pci_id, self.machine = part, version, pci_id, machine

    def main(self, flags: list[str]) -> int:
        try:
            return self._run([flag for flag in flags if flag != "--nox11"])
        except Failure as failure:
            self._say(f"[ERROR]\033[31m{failure} \033[0m")
            return FAILED

    def _run(self, flags: list[str]) -> int:
        _check_flags(flags)
        if self.part == "driver" and platform.machine() != self.machine:
            raise Failure(f"Arch mismatch, src package is {self.machine}, cur os is {platform.machine()}")
        if flags == ["--check"]:
            return 0
        if flags == ["--version"]:
            self._say(f"[INFO]{self.part} version :{self.version}")
            return 0
        self._check_host()
        if installed_version(self.part) and "--quiet" not in flags and "--full" in flags:
            raise Failure("ERR_NO:0x0002;ERR_DES:input error, please input again!")
        done = "upgraded" if "--upgrade" in flags and installed_version(self.part) else "installed"
        return self._firmware(done) if self.part == "firmware" else self._driver(done, "--force" in flags)

    def _check_host(self) -> None:
        if os.geteuid() != 0:
            raise Failure("ERR_NO:0x0093;ERR_DES:do not have root permission")
        if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
            raise Failure(f"The list of missing tools: {','.join(missing)},")
        if f"19e5:{self.pci_id}" not in _output("lspci", "-nn"):
            raise Failure("The current installation package and environment is not match, please check.")
        if "HwHiAiUser" not in _output("groups", "HwHiAiUser").partition(":")[2]:
            raise Failure("ERR_NO:0x0091;ERR_DES:HwHiAiUser not exists! Please add HwHiAiUser")

    def _firmware(self, done: str) -> int:
        driver = Driver.load()
        if not driver.version:
            raise Failure("Driver is not installed, please install the driver first.")
        self._write_version()
        self._say(f"[INFO]The firmware of [{len(driver.devices)}] chips are successfully upgraded.")
        advice = "Reboot now or after driver installation for the installation/upgrade to take effect."
        self._say(f"[INFO]Firmware package {done} successfully! {advice}")
        return 0

    def _driver(self, done: str, is_forced: bool) -> int:
        driver = Driver.load()
        if driver.version and not is_forced and _is_occupied(driver):
            raise Failure(
                "The davinci nodes are occupied by some processes, please stop processes and install or "
                f"uninstall again, details in : {LOG}"
            )
        # The old driver goes before the installer looks at the kernel.
        with suppress(FileNotFoundError):
            os.unlink(f"{PREFIX}/driver/version.info")
        can_reset = not is_forced and not os.path.exists(NO_HOT_RESET)
        if can_reset:
            driver.version = ""
            driver.save()
        packages = ("dkms", "gcc", f"linux-headers-{platform.release()}")
        if not all("Status: install ok installed" in _output("dpkg-query", "-s", name) for name in packages):
            raise Failure(f"Drv_dkms_env_check failed, details in : {LOG}")
        self._write_version()
        with open(INSTALL_INFO, "a") as file:
            file.write("Driver_Install_Status=complete\n")
        success = f"[INFO]\033[32mDriver package {done} successfully! "
        if not can_reset:
            self._say(f"{success}\033[0m\033[31mReboot needed for installation/upgrade to take effect! \033[0m")
            return NEEDS_REBOOT
        driver.version = self.version
        driver.save()
        self._say(f"{success}The new version takes effect immediately. \033[0m")
        return 0

    def _write_version(self) -> None:
        with open(f"{PREFIX}/{self.part}/version.info", "w") as file:
            file.write(f"Version={self.version}\npackage_version={self.version}\n")

    def _say(self, text: str) -> None:
        line = f"[{self.part.title()}] [{time.strftime('%Y-%m-%d %H:%M:%S')}] {text}"
        print(line)
        os.makedirs(os.path.dirname(LOG), exist_ok=True)
        with open(LOG, "a") as log:
            print(line, file=log)


def _check_flags(flags: list[str]) -> None:
    bad = "ERR_NO:0x0004;ERR_DES:"
    for flag in set(flags) - set(FLAGS):
        raise Failure(f"{bad} Unrecognized parameters: {flag}. Try './xxx.run --help' for more information.")
    if "--check" in flags or "--version" in flags:
        if len(flags) > 1:
            raise Failure(f"{bad}version/check can't use with other parameters.")
    elif ("--full" in flags) == ("--upgrade" in flags):
        raise Failure(f"{bad}The parameter needs to be used with full/debug/run/docker/upgrade/devel.")
    elif "--install-for-all" in flags and "--upgrade" in flags:
        raise Failure(f"{bad}install-for-all param need used with full/debug/run/devel.")


def _is_occupied(driver: Driver) -> bool:
    """Like the real one, it asks Docker but not Podman."""
    running = _output("docker", "ps", "-q").split()
    if running and re.search(DEVICE_FILE, _output("docker", "inspect", *running)):
        return True
    is_open = any(re.fullmatch(DEVICE_FILE, os.path.realpath(path)) for path in glob.glob("/proc/[0-9]*/fd/*"))
    return is_open or any(device.foreign_pid for device in driver.devices)


def _output(*argv: str) -> str:
    return subprocess.run(argv, capture_output=True, text=True, check=False).stdout
