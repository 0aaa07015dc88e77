"""npu-smi and hccn_tool on the nodes, healthy and under faults."""

from __future__ import annotations

import pytest

from .harness import HCCN_TOOL, Harness

PING = "-ping -g address 198.51.100.21"


@pytest.mark.parametrize(
    ("kind", "query", "healthy", "broken", "exit_code"),
    [
        ("link-down", "-link -g", "status: UP", "status: DOWN", 0),
        ("link-down", PING, " 0.00% packet loss", "100.00% packet loss", 1),
        ("wrong-device-ip", "-ip -g", "ipaddr:198.51.100.14", "ipaddr:198.18.1.4", 0),
        ("no-device-ip", "-ip -g", "ipaddr:198.51.100.14", "no ip was preset", 13),
        ("tls-mismatch", "-tls -g", "tls switch[0]", "tls switch[1]", 0),
        ("port-blocked", PING, " 0.00% packet loss", "100.00% packet loss", 1),
        ("link-flap", "-link_stat -g", "link down count     : 0", "link down count     : 6", 0),
        ("weak-optics", "-optical -g", "Rx Power0            : 1.0245 mW", "Rx Power0            : 0.1012 mW", 0),
    ],
)
def test_hccn_tool_shows_a_fault(
    lab: Harness, kind: str, query: str, healthy: str, broken: str, exit_code: int
) -> None:
    command = f"{HCCN_TOOL} -i 3 {query} 2>&1"
    lab.call("fault", "npu-01", kind, "3")
    result = lab.shell("npu-01", command, check=False)
    assert broken in result.stdout
    assert result.returncode == exit_code
    lab.call("heal")
    assert healthy in lab.shell("npu-01", command).stdout


def test_hccn_tool_serves_one_caller_at_a_time(lab: Harness) -> None:
    calls = f"for i in $(seq 24); do ({HCCN_TOOL} -i 0 -link -g; echo status $?) & done 2>&1; wait"
    output = lab.shell("npu-01", calls).stdout
    assert output.count("hccn_tool is busy") == output.count("status 11") > 0
    assert "link status: UP" in output


def test_a_roce_test_needs_tcp_and_a_receiver_which_only_a_reset_ends(lab: Harness) -> None:
    receive, send = f"{HCCN_TOOL} -i 1 -roce_test", f"{HCCN_TOOL} -i 0 -roce_test ib_send_bw address 198.51.100.12"
    assert "Please add" in lab.shell("npu-01", send, check=False).stderr
    assert "Couldn't connect" in lab.shell("npu-01", f"{send} -tcp", check=False).stderr
    killed_twice = f"timeout 1 {receive} ib_send_bw -tcp || timeout 5 {receive} ib_send_bw -tcp"
    assert "Reset it first" in lab.shell("npu-01", killed_twice, check=False).stderr
    assert "23365.53" in lab.shell("npu-01", f"{send} -tcp").stdout


def test_setters_act_at_once_and_persist(lab: Harness) -> None:
    tool = f"{HCCN_TOOL} -i 7"
    assert lab.shell("npu-02", f"{tool} -ip -s address 192.168.1.9 netmask 255.255.255.0", check=False).returncode
    assert lab.shell("npu-02", f"{tool} -gateway -s gateway 203.0.113.1", check=False).returncode
    lab.shell("npu-02", f"{tool} -ip -s address 198.51.100.99 netmask 255.255.255.0")
    assert "address_7=198.51.100.99\n" in lab.shell("npu-02", "cat /etc/hccn.conf").stdout
    assert " 0.00% packet loss" in lab.shell("npu-01", f"{tool} -ping -g address 198.51.100.99").stdout
    restore = f"sed -i s/100.99/100.28/ /etc/hccn.conf; {tool} -ip -g; {tool} -cfg recovery; {tool} -ip -g"
    assert lab.shell("npu-02", restore).stdout.split()[::2] == ["ipaddr:198.51.100.99", "ipaddr:198.51.100.28"]


def test_npu_smi_shows_alarms_and_foreign_processes(lab: Harness) -> None:
    lab.call("fault", "npu-01", "device-alarm", "1")
    lab.call("fault", "npu-01", "device-busy", "2")
    table = lab.shell("npu-01", "npu-smi info").stdout
    assert "| 1     910B3               | Alarm " in table
    assert "| 2       0                 | 70002 " in table
    assert len({len(line) for line in table.splitlines()}) == 1
    refusal = lab.shell("npu-01", "npu-smi info -t health -i 8", check=False)
    assert refusal.returncode
    assert refusal.stdout.startswith("Invalid card id.")
