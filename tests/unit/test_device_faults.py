"""What a device's health and fault codes mean, and how the playbooks that serve name a faulty device."""

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._npu.npu_smi import parse_fault_codes
from ansible_collections.npufleet.ascend.plugins.plugin_utils._planner.device_faults import fault_of, faulty_devices

from ..planning import vllm
from .hosts_in_memory import Hosts

SERVICES = {"s": vllm(devices="0-3")}


def with_fault(hosts, number, health="Alarm", codes=("80E01801",)):
    hosts.device("npu-1", number).update(health=health, fault_codes=list(codes))
    return hosts


def levels(run):
    return [finding["level"] for finding in run.findings if finding["code"] == "device.health"]


@pytest.mark.parametrize(
    ("health", "codes", "is_serious", "remedy"),
    [
        ("Alarm", [], True, "see `npu-smi"),
        ("Warning", [], False, "see `npu-smi"),
        ("UNKNOWN", [], False, "see `npu-smi"),
        ("Alarm", ["81078603"], False, "goes on using"),
        ("Alarm", ["81078603", "12345678"], True, "see `npu-smi"),
        ("Critical", ["81078603"], True, "see `npu-smi"),
        ("Warning", ["80E20207"], False, "more slowly"),
        ("Warning", ["80E01801"], True, "more than a minute"),
        ("Alarm", ["A4025021", "8C03A000", "8C084E00"], True, "reboot the host"),
        ("Alarm", ["80E01801", "80E18402"], True, "does not help"),
        # The vendor lists this code as harmless too.
        ("Warning", ["A4028801", "A2301001"], True, "does not help"),
    ],
)
def test_the_worst_code_decides(health, codes, is_serious, remedy):
    hosts = with_fault(Hosts(1), 2, health, codes)
    fault = fault_of(hosts.device("npu-1", 2))
    assert fault.is_serious == is_serious and remedy in fault.remedy
    assert list(faulty_devices(hosts.seen["npu-1"])) == ([2] if is_serious else [])


def test_a_code_comes_with_its_meaning():
    assert faulty_devices(with_fault(Hosts(1), 5).seen["npu-1"]) == {
        5: "reports Alarm, with the code 80E01801 (HBM: a memory error that could not be corrected)"
    }


@pytest.mark.parametrize(
    ("line", "codes"),
    [("NA", []), ("80e01801 001D", ["80E01801", "0000001D"]), ("0x80E01801", ["80E01801"])],
)
def test_codes_are_read_as_the_table_spells_them(line, codes):
    assert parse_fault_codes(f"\tHealth Status : Alarm\n\tError Code    : {line}\n\tError Information : BEEF") == codes


def test_status_fails_on_a_fault_under_a_replica_and_warns_of_one_elsewhere():
    run = with_fault(Hosts(1).deployed(SERVICES), 1).run("status", SERVICES)
    assert [error.code for error in run.decision.blocking] == ["device.health"]
    assert levels(with_fault(Hosts(1).deployed(SERVICES), 7).run("status", SERVICES)) == ["warning"]


def test_a_deploy_names_a_fault_once_and_goes_on_if_nothing_starts_there():
    assert levels(with_fault(Hosts(1).deployed(SERVICES), 1).run("deploy", SERVICES)) == ["warning"]
    assert levels(with_fault(Hosts(1), 1).run("deploy", SERVICES)) == ["error"]


def test_a_disabled_device_is_known_to_be_faulty():
    hosts = with_fault(Hosts(1).deployed(SERVICES), 7)
    hosts.variables["npu-1"]["ascend_devices_disabled"] = [7]
    assert levels(hosts.run("status", SERVICES)) == []


def test_a_replica_that_is_down_on_a_faulty_device_is_not_sent_to_a_deploy_that_refuses():
    run = with_fault(Hosts(1).deployed(SERVICES).stop("npu-1"), 1).run("status", SERVICES)
    [fix] = [finding["fix"] for finding in run.findings if finding["code"] == "replica.not_serving"]
    assert "device 1 of npu-1" in fix and "starts it anew" not in fix
