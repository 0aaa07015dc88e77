"""health.yml: who is blamed for what, and how the tools' output is read."""

import json
import random

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._npu import health, load_test
from ansible_collections.npufleet.ascend.plugins.plugin_utils._checks import link_tests
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.values import device_ids

from ..planning import vllm
from .bring_up_cases import Racked
from .health_cases import Rack, without_device
from .hosts_in_memory import UNREACHABLE, Hosts
from .test_monitoring import targets


def blamed(run):
    return sorted((finding["hosts"], finding["message"].split(" cannot")[0]) for finding in run.findings)


@pytest.mark.parametrize("seed", range(30))
def test_only_the_devices_that_reach_nobody_are_blamed(seed):
    draw = random.Random(seed)
    rack = Rack(draw.choice([1, 2, 3, 6]))
    bad = {(draw.choice(list(rack.seen)), draw.randrange(8)) for _ in range(draw.randint(1, 3))}
    rack.reaches = lambda one, other: not bad & {one, other}
    run = rack.health()
    assert run.brief and {found[:2] for found in run.brief} == {("error", "fabric.unreachable")}
    named = [
        (host, device)
        for hosts, subject in blamed(run)
        for host in hosts
        for device in device_ids(subject.split()[-1].split(","))
    ]
    assert sorted(named) == sorted(bad)


@pytest.mark.parametrize("count", [2, 3, 4])
def test_a_host_that_is_cut_off_is_one_finding(count):
    rack = Rack(count)
    rack.reaches = lambda one, other: "npu-2" not in (one[0], other[0])
    assert blamed(rack.health()) == [(["npu-2"], "each of the devices 0-7")]


def test_two_networks_are_a_warning_and_two_hosts_apart_an_error():
    rack = Rack(4)
    rack.reaches = lambda one, other: (one[0] < "npu-3") == (other[0] < "npu-3")
    assert {found[:2] for found in rack.health().brief} == {("warning", "fabric.unreachable")}
    assert rack.health(limit=["npu-2", "npu-3"]).brief == [("error", "fabric.unreachable", "npu-2", "npu-3")]


def test_servers_that_are_cabled_back_to_back():
    rack = Rack(2)
    rack.reaches = lambda one, other: one[1] == other[1]
    assert rack.health().brief == [("warning", "fabric.no_switch", "npu-1", "npu-2")]


def test_devices_on_rails_without_gateways_ping_only_their_own_subnet():
    rack = Rack()
    for number, host in enumerate(rack.seen, 1):
        for device in range(8):
            rack.set(host, [device], address=f"198.18.{device}.{number}", gateway=None)
    rack.reaches = lambda one, other: one[1] == other[1]
    assert rack.health().brief == []


@pytest.mark.parametrize("call", [1, 2])
def test_a_host_that_dies_is_not_held_against_its_neighbours(call):
    rack = Rack(4)
    rack.silent["npu-2"], rack.dies_at["npu-2"] = UNREACHABLE, call
    rack.reaches = lambda one, other: other[0] != "npu-2"
    run = rack.health()
    assert (run.brief, run.end.unreachable) == ([("error", "host.unreachable", "npu-2")], ["npu-2"])


def test_a_large_fleet_takes_three_calls_a_host_and_a_short_table():
    rack = Rack(1000)
    rack.reaches = lambda one, other: ("npu-500", 1) not in (one, other)
    run = rack.health(ascend_load_test=True)
    assert max(run.calls.values()) == 3 and blamed(run) == [(["npu-500"], "device 1")]
    assert len(run.end.summary.splitlines()) < 15


@pytest.fixture
def few_hosts_ping(monkeypatch):
    """A rack of 14 is pinged as a large fleet is: by npu-1, npu-5, npu-9 and npu-13."""
    monkeypatch.setattr(link_tests, "_FEWEST_PINGING_HOSTS", 3)
    return Rack(14)


def test_in_a_large_fleet_few_hosts_are_called_again_and_every_port_is_pinged(few_hosts_ping):
    rack, pinged = few_hosts_ping, []
    rack.reaches = lambda one, other: not pinged.append(other)
    run = rack.health()
    assert (run.brief, sum(run.calls.values())) == ([], 14 + 4)
    assert sorted(pinged) == sorted((host, device) for host in rack.seen for device in range(8))


@pytest.mark.parametrize("host", ["npu-5", "npu-6", "npu-8", "npu-14"])
@pytest.mark.parametrize("fault", ["blocked port", "link down", "cut off", "dies"])
def test_in_a_large_fleet_a_fault_is_one_finding_wherever_it_is(few_hosts_ping, host, fault):
    rack = few_hosts_ping
    bad = {(host, device) for device in (range(8) if fault in ("cut off", "dies") else [3])}
    rack.reaches = lambda one, other: not bad & {one, other}
    if fault == "link down":
        rack.device(host, 3)["link"] = "DOWN"
    if fault == "dies":
        rack.silent[host], rack.dies_at[host] = UNREACHABLE, 2
    code = {"link down": "fabric.link_down", "dies": "host.unreachable"}.get(fault, "fabric.unreachable")
    assert rack.health().brief == [("error", code, host)]


@pytest.mark.parametrize("first", range(4, 9))
def test_in_a_large_fleet_two_hosts_with_their_own_network_are_a_warning(few_hosts_ping, first):
    rack, apart = few_hosts_ping, (f"npu-{first}", f"npu-{first + 1}")
    rack.reaches = lambda one, other: (one[0] in apart) == (other[0] in apart)
    assert {found[:2] for found in rack.health().brief} == {("warning", "fabric.unreachable")}


def test_all_that_is_wrong_with_a_device_is_one_finding():
    rack = Rack().port(optics={"Rx Power0": 0.0001}, failures=3)
    rack.device("npu-2", 3).update(link="DOWN", health="Warning", fault_codes=["81078603"])
    [finding] = rack.health().findings
    assert finding["code"] == "fabric.link_down" and all(
        word in finding["message"] for word in ("no light", "81078603")
    )
    rack.state("npu-2", devices_disabled=[3])
    assert rack.health().brief == [("warning", "fabric.link_down", "npu-2")]


def test_a_host_without_cables_may_work_alone():
    rack = Rack(1).bare("npu-1")
    for number in range(8):
        rack.port("npu-1", number, optics={"Rx Power0": number / 10000}).device("npu-1", number)["link"] = "DOWN"
    assert rack.health().brief == [("warning", "fabric.link_down", "npu-1")]


@pytest.mark.parametrize(
    ("optics", "level"),
    [
        ({}, None),
        ({"Rx Power0": 0.6, "Media SNR Lane0": 0, "Tx Bias0": 55, "xsfp wave length": 1310}, None),
        ({"Rx Power0": 3, "RxPower High Thres": 4}, None),
        ({"Rx Power0": 1, "Rx Power1": 0.59}, "warning"),
        ({"Tx Bias0": 11, "xsfp wave length": 850}, "warning"),
        ({"Host SNR Lane2": 19}, "warning"),
        ({"Rx Power0": 0.5, "Tx Power3": 0.19}, "error"),
        ({"Rx Power0": 2.4}, "error"),
        ({"temperature": 78, "Temp High Thres": 75}, "error"),
    ],
)
def test_the_limits_of_optics(optics, level):
    assert Rack().port(optics=optics).health().brief == ([(level, "fabric.optics", "npu-2")] if level else [])


def test_what_cannot_be_read_is_not_checked_and_never_healthy():
    rack = Rack().chip(memory_errors=None, unread={"memory errors": "`npu-smi` said 'what?'"})
    rack.reaches = lambda one, other: None if one == ("npu-3", 0) else True
    run = rack.health()
    assert run.brief == [("warning", "host.unread_output", host) for host in ("npu-2", "npu-3")]
    assert "0-2,4-7 healthy, 3 not checked" in run.end.summary and "1-7 healthy, 0 not checked" in run.end.summary


def test_the_load_test_names_the_slow_link_and_spares_devices_in_use():
    rack = Rack()
    rack.shares = {("npu-2", 3): 0.5, ("npu-1", 0): 0.5, ("npu-3", 1): 0}
    rack.device("npu-1", 0)["holder"] = "process 7 runs on it"
    expected = [("error", "fabric.slow_link", "npu-2"), ("warning", "host.unread_output", "npu-3")]
    assert rack.health(ascend_load_test=True).brief == expected
    assert rack.health().brief == rack.health(check_mode=True, ascend_load_test=True).brief == []


def test_a_good_link_between_two_slow_ones_is_measured_again(monkeypatch):
    def send(_, sender, receiver, __):
        speed = 9000 if {sender, receiver} & {2, 4} else 23000
        return {"sender": sender, "receiver": receiver, "megabytes_per_second": speed, "said": ""}

    monkeypatch.setattr(load_test, "_send", send)
    monkeypatch.setattr(load_test.driver, "gather", lambda **_: None)
    monkeypatch.setattr(load_test, "holders_of", lambda _: {7: "a container has taken it meanwhile"})
    allowed = [[one, other] for one in range(8) for other in range(8) if one != other]
    results = load_test.measure({"addresses": dict.fromkeys(map(str, range(8)), ""), "allowed": allowed})
    for end in ("sender", "receiver"):
        assert {result[end] for result in results if result["megabytes_per_second"] > 9000} == {0, 1, 3, 5, 6}


def test_what_differs_from_most_hosts_is_named():
    rack = Rack().set("npu-3", [5], tls=True)
    rack.seen["npu-1"]["npu"]["driver_version"] = "25.5.1.1"
    rack.chips = {("npu-1", device): {"running_driver": "25.5.1.1"} for device in range(8)}
    assert rack.health().brief == [("error", "fabric.tls", "npu-3"), ("warning", "driver.differs", "npu-1")]
    assert without_device(7).health(limit=["npu-2"]).brief == [("error", "device.missing", "npu-2")]


def test_cards_that_are_all_in_narrow_slots_are_not_named():
    rack = Rack()
    rack.chips = {(host, device): {"pcie": {"lanes": 8, "most_lanes": 16}} for host in rack.seen for device in range(8)}
    assert rack.chip(pcie={"lanes": 4, "most_lanes": 4}).health().brief == []


def test_the_width_of_a_pcie_link_is_read_from_the_kernel(tmp_path, monkeypatch):
    monkeypatch.setattr(health, "_PCI_DEVICES", tmp_path)
    (tmp_path / "0000:c1:00.0").mkdir()
    for name, width in (("current", 4), ("max", 16)):
        (tmp_path / f"0000:c1:00.0/{name}_link_width").write_text(f"{width}\n")
    assert health.read_pcie_link("0000:C1:00.0") == {"lanes": 4, "most_lanes": 16}
    assert health.read_pcie_link("0000:C2:00.0") is None


def test_the_files_have_the_findings_and_keep_text_as_text(tmp_path):
    rack = Rack().chip(unread={"HCCS": "<script>"}).port("npu-1", failures=9)
    rack.silent["npu-3"] = UNREACHABLE
    run = rack.health(ascend_health_file=str(tmp_path / "h.json"), ascend_report_file=str(tmp_path / "r.html"))
    assert json.loads((tmp_path / "h.json").read_text()) == {"format": 1, "findings": run.findings}
    page = (tmp_path / "r.html").read_text()
    assert "<script>" not in page and all(f'"bar {kind}"' in page for kind in ("healthy", "faulty", "unchecked"))
    assert "cannot write" in rack.health(ascend_health_file=str(tmp_path)).end.problem


def test_discover_warns_of_what_it_writes(tmp_path):
    rack = Racked().set("npu-2", [1], tls=True)
    rack.device("npu-1", 2)["link"] = "DOWN"
    rack.device("npu-1", 5)["health"] = "Alarm"
    run = rack.discover(tmp_path / "fleet.yml")
    assert (run.codes, run.failure) == (["device.health", "fabric.link_down", "fabric.tls"], "")


def test_the_exporter_of_each_host_in_service_is_a_target():
    hosts = Hosts(3)
    hosts.variables["npu-3"]["ascend_maintenance"] = True
    found = targets(hosts.run("monitoring", {"s": vllm(hosts="npu-1")}, ascend_npu_exporter_port="8082").decision)
    assert [address for address in found if found[address]["job"] == "ascend-devices"] == [
        "192.0.2.1:8082",
        "192.0.2.2:8082",
    ]


HISTORY = """[devid 0]current time        : Wed Mar  4 03:00:00 2026
[devid 0]link up count       : 3
[devid 0]link change records :
[devid 0]    Tue Mar  3 14:45:00 2026    LINK UP
[devid 0]    Tue Mar  3 14:44:40 2026    LINK DOWN
[devid 0]    Mon Mar  2 14:43:40 2026    LINK DOWN
"""
BANDWIDTH = " #bytes #iterations BW peak[MB/sec] BW average[MB/sec] MsgRate[Mpps]\n 65536 1000 0.00 9000.50 0.14\n"


@pytest.mark.parametrize(
    ("parse", "text", "expected"),
    [
        (health.parse_link_failures, HISTORY, 1),
        (health.parse_link_failures, HISTORY.replace("Mon Mar  2", "2026-03-02"), None),
        (health.parse_link_failures, HISTORY.split("records")[0] + "records : NA", 0),
        (health.parse_optics, "present : not present\ntemperature : NA", {}),
        (health.parse_optics, "present : present\nRx Power : NA", {}),
        (health.parse_optics, "present : present\nRx Power0 : -3.1 dBm", None),
        (health.parse_optics, "Rx Power0 : 0.9000 mW\nRx Power2 : NA", {"Rx Power0": 0.9}),
        (
            health.parse_memory_errors,
            "HBM Double Bit Error Count : 1\nDDR Double Bit Error Count : 2",
            {"Error Count": 3},
        ),
        (health.parse_memory_errors, "HBM Single Bit Error Count : 9", None),
        (health.parse_bad_packets, "packet statistics:\nroce_rx_err_pkt_num:5\nroce_tx_err_pkt_num:2", 7),
        (health.parse_bad_packets, "packet statistics:\nroce_rx_err_pkt_num:5", None),
        (load_test.parse_bandwidth, BANDWIDTH, 9000.5),
        *((parse, "Cmd execute failed!", None) for parse in (health.parse_optics, load_test.parse_bandwidth)),
    ],
)
def test_the_output_of_the_tools_is_read_or_else_unknown(parse, text, expected):
    assert parse(text) == expected
