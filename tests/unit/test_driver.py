"""The names of the vendor's packages, and what is refused before an installer runs."""

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._host.commands import Output
from ansible_collections.npufleet.ascend.plugins.module_utils._npu import installer_needs

from .driver_cases import DRIVER, checked


@pytest.mark.parametrize(
    ("part", "name", "expected"),
    [
        ("driver", DRIVER, ("25.5.1", "a2", "aarch64")),
        ("driver", "Ascend-hdk-310p-npu-driver_25.0.rc1.1_linux-x86-64.run", ("25.0.rc1.1", "310p", "x86_64")),
        ("driver", "Ascend-hdk-910b-npu-driver_23.0.7_linux-x86_64.run", ("23.0.7", "a2", "x86_64")),
        ("driver", "Atlas-A3-hdk-npu-driver_25.3.RC1_linux-aarch64.run", ("25.3.RC1", "a3", "aarch64")),
        ("firmware", "Atlas-A3-hdk-npu-firmware_7.8.0.2.212.run", ("7.8.0.2.212", "a3", None)),
        ("driver", "Ascend-hdk-910b-npu-firmware_7.8.0.6.201.run", None),
        ("driver", "Ascend-hdk-910-npu-driver_23.0.0_linux-aarch64.run", None),
        ("driver", "Ascend-hdk-910b-npu-driver_25.5.1_sph001_linux.run", None),
        ("driver", "Ascend-hdk-910b-npu_25.5.1_linux-aarch64.zip", None),
        ("driver", "", None),
    ],
)
def test_a_package_is_known_by_its_name(part, name, expected):
    run = checked(name, part)
    assert (run.package and run.package[2:]) == expected
    assert expected or [finding["code"] for finding in run.findings] == ["driver.package"]


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ({"hardware": {"a3"}}, "lspci shows a3"),
        ({"hardware": set()}, "no NPU"),
        ({"holders": ["process 7 (npu-exporter)"]}, "npu-exporter"),
        ({"free_mib": 300}, "300 are free"),
        ({"not_owned_by_root": ["/usr/local"]}, "/usr/local"),
        ({"missing_user": "npu"}, "npu does not exist"),
        ({"firmware": "6.11.0.1.220"}, "refuses cards"),
    ],
)
def test_what_the_installer_would_refuse_is_an_error(state, words):
    [finding] = checked(**state).findings
    assert finding["level"] == "error" and words in finding["message"]


def test_firmware_alone_needs_no_headers():
    assert checked("Ascend-hdk-910b-npu-firmware_7.8.0.6.201.run", "firmware", missing_for_build=["gcc"]).findings == []


def test_the_headers_must_be_those_of_the_running_kernel(monkeypatch):
    rpms = "dkms-2.6\ngcc-10.3\nkernel-headers-5.10.0-60.aarch64\nkernel-devel-5.10.0-136.aarch64\n"
    monkeypatch.setattr(installer_needs, "run", lambda argv: Output(0, rpms if argv[0] == "rpm" else "", ""))
    assert installer_needs._missing_for_build("5.10.0-60.aarch64") == ["kernel-devel-5.10.0-60.aarch64"]
