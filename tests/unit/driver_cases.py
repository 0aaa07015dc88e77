"""A host as the driver's installer sees it, and the findings of the role driver."""

from types import SimpleNamespace

from ansible_collections.npufleet.ascend.plugins.module_utils._findings import Findings
from ansible_collections.npufleet.ascend.plugins.module_utils._npu import installer_needs

DRIVER = "Ascend-hdk-910b-npu-driver_25.5.1_linux-aarch64.run"
READY = installer_needs.HostState("aarch64", {"a2"}, [], [], [], 5000, [], None, "7.8.0.6.201", [])


def checked(name=DRIVER, part="driver", **state):
    findings = Findings()
    if package := installer_needs.read_package(part, f"/srv/{name}", findings):
        installer_needs.check([package], READY._replace(**state), findings)
    return SimpleNamespace(package=package, findings=[finding.as_data() for finding in findings])


CASES = {
    "driver.package": (lambda: checked(machine="x86_64"), checked),
    "driver.needs": (lambda: checked(missing_programs=["lspci"]), checked),
    "driver.headers": (lambda: checked(missing_for_build=["dkms"]), checked),
    "driver.kernel": (lambda: checked(newer_kernels=["6.8.0-50"]), checked),
}
