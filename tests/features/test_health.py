"""health.yml on the lab's nodes, with a fault of each kind."""

import json

from ..driving import execute, running_lab, vllm
from ..lab.fleet.packages import install_missing
from ..planning import ROOT

# By host and device: the lab's fault, and the finding that it must give.
FAULTS = {
    ("npu-01", 1): ("device-alarm", "device.health"),
    ("npu-01", 4): ("ecc-error", "device.ecc"),
    ("npu-01", 6): ("bad-packets", "fabric.bad_packets"),
    ("npu-02", 0): ("link-flap", "fabric.flapping"),
    ("npu-02", 2): ("weak-optics", "fabric.optics"),
    ("npu-02", 5): ("slow-link", "fabric.slow_link"),
    ("npu-02", 7): ("hccs-fault", "fabric.hccs"),
    ("npu-03", 3): ("port-blocked", "fabric.unreachable"),
    ("npu-03", 4): ("link-down", "fabric.link_down"),
    ("npu-03", 6): ("wrong-device-ip", "fabric.stale_address"),
    ("npu-04", 2): ("tls-mismatch", "fabric.tls"),
    ("npu-04", 5): ("no-device-ip", "fabric.no_address"),
}


def check(lab, directory, *arguments, **variables):
    output = lab.play("health", None, *arguments, ascend_health_file=str(directory / "health.json"), **variables)
    return output, json.loads((directory / "health.json").read_text())["findings"]


def test_a_sound_fleet_that_serves_has_no_finding_and_is_not_changed(lab, tmp_path):
    lab.deploy({"s": vllm(hosts="npu-01", devices="0-3")})
    before = lab.containers(), lab.on_every_node("cat /etc/hccn.conf")
    output, findings = check(lab, tmp_path, ascend_load_test=True)
    assert (output.succeeded().changed, findings) == (0, [])
    assert "4 measured at 23.4 GB/s" in output.text and "8 measured at 23.4 GB/s" in output.text
    assert (lab.containers(), lab.on_every_node("cat /etc/hccn.conf")) == before


def test_each_fault_is_one_finding(lab, tmp_path):
    for (host, device), (kind, _) in FAULTS.items():
        lab.call("fault", host, kind, device).succeeded()
    lab.call("fault", "npu-04", "other-driver").succeeded()
    output, findings = check(lab, tmp_path, ascend_load_test=True, ascend_report_file=str(tmp_path / "rack.html"))
    output.failed_with("80E01801", "9.3 GB/s")
    expected = [*((code, [host]) for (host, _), (_, code) in FAULTS.items()), ("driver.differs", ["npu-04"])]
    assert sorted((finding["code"], finding["hosts"]) for finding in findings) == sorted(expected)
    messages = {finding["code"]: finding["message"] for finding in findings}
    assert all(f"device {device} " in messages[code] for (_, device), (_, code) in FAULTS.items())
    assert "has a flapping link" in (tmp_path / "rack.html").read_text()

    found = lab.play("discover", None, ascend_inventory_file=str(tmp_path / "fleet.yml")).succeeded().text
    assert all(f"WARNING [{code}]" in found for code in ("device.health", "fabric.link_down", "fabric.tls"))


def test_one_a3_host_tests_its_links_between_cards(tmp_path):
    with running_lab(1, "--hardware", "a3") as lab:
        lab.call("fault", "npu-01", "slow-link", 9).succeeded()
        _, findings = check(lab, tmp_path, ascend_load_test=True)
    assert [(finding["code"], finding["message"][:9]) for finding in findings] == [("fabric.slow_link", "device 9 ")]


def test_the_alerts_fire_on_the_exporters_metrics(tmp_path):
    def series(name, device, values):
        return {"series": f'npu_chip_info_{name}{{job="ascend-devices", host="a", id="{device}"}}', "values": values}

    def firing(alert, device):
        labels = f'{{alertname="AscendDevice{alert}", id="{device}"}}'
        return {"labels": labels, "value": 1}

    inputs = [
        *(series("health_status", 0, "1x10"), series("health_status", 1, "1 0x9")),
        *(series("link_status", 2, "0x10"), series("link_status", 3, "1 1 0x8")),
        *(series("hbm_ecc_double_bit_error_cnt", 4, "0x10"), series("hbm_ecc_double_bit_error_cnt", 5, "0 2x9")),
    ]
    expected = {
        "expr": 'count by (alertname, id) (ALERTS{alertstate="firing"})',
        "eval_time": "9m",
        "exp_samples": [firing("Faulty", 1), firing("LinkDown", 3), firing("MemoryErrors", 5)],
    }
    rules = str(ROOT / "roles/monitoring/files/ascend-device-rules.yml")
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": [expected]}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [rules], "tests": [test]}))
    install_missing({"prometheus": "prometheus"})
    assert "SUCCESS" in execute("promtool", "test", "rules", tmp_path / "test.yml").succeeded().text
