"""The MindIE stand-in in real containers."""

from __future__ import annotations

import json

from ..standins.mindie.install import CLASSIC, WHEEL
from .harness import ADDRESS, CURL_TIMED_OUT, Harness
from .mindie_inputs import valid_config, valid_rank_table

CANN = "cd /usr/local/Ascend; . ascend-toolkit/set_env.sh; . nnal/atb/set_env.sh"
SOURCE_CLASSIC = f"{CANN}; . atb-models/set_env.sh; . mindie/set_env.sh"
READY = "Daemon start success!"


def start(lab: Harness, node: str, script: str, multi_node: bool = False, image: str = "mindie") -> str:
    for name, content in (("config", valid_config(multi_node)), ("ranks", valid_rank_table())):
        lab.shell(node, f"umask 027; cat > /srv/{name}.json", stdin=json.dumps(content))
    options = f"--env MIES_CONFIG_JSON_PATH=/srv/config.json --env MIES_CONTAINER_IP={ADDRESS[node]}"
    return lab.start(node, image, script, "2 3", options + " --env RANK_TABLE_FILE=/srv/ranks.json" * multi_node)


def start_pair(lab: Harness) -> list[str]:
    return [start(lab, node, f"{SOURCE_CLASSIC}; exec {CLASSIC.daemon}", multi_node=True) for node in ADDRESS]


def test_two_nodes_serve_and_hang_when_the_slave_stops(lab: Harness) -> None:
    master, slave = start_pair(lab)
    lab.expect_log(master, READY)
    assert lab.answer("192.0.2.11:1025") == "I am a MindIE stand-in on 2 nodes and 4 devices."
    assert lab.ask("192.0.2.11:1025", stream=True).stdout.endswith("data: [DONE]\n\n")
    assert "Not Found" in lab.curl("http://192.0.2.11:1025/health").stdout
    assert lab.shell("npu-02", "ss -Hltn sport = 1025 or sport = 1026").stdout == ""

    assert lab.shell("npu-02", f"docker stop {slave} > /dev/null; docker wait {slave}").stdout == "134\n"
    assert lab.shell("npu-01", "curl -sw '%{http_code}' http://127.0.0.1:1026/health").stdout == "200"
    assert lab.ask("192.0.2.11:1025", "--max-time", "0.5").returncode == CURL_TIMED_OUT


def test_a_tls_mismatch_fails_the_pair(lab: Harness) -> None:
    lab.call("fault", "npu-02", "tls-mismatch", "3")
    for container in start_pair(lab):
        lab.expect_log(container, "EI0006")


def test_the_daemon_needs_its_scripts_and_must_not_lead_a_session(lab: Harness) -> None:
    attempts = f"{CLASSIC.daemon}; touch /dev/shm/left; {SOURCE_CLASSIC}; setsid -w {CLASSIC.daemon}"
    container = start(lab, "npu-01", f'{attempts}; echo "shm: [$(ls /dev/shm)], buffer: $HCCL_BUFFSIZE"')
    lab.expect_log(container, "shm: [], buffer: 120")
    assert "cannot open shared object file" in lab.logs(container)
    assert "setpgrp" in lab.logs(container)


def test_the_wheel_layout_serves_once_it_is_told_where_its_models_are(lab: Harness) -> None:
    locate = "python3 -c 'import atb_llm; print(atb_llm.__path__[0])'"
    script = f"{CANN}; . {WHEEL.home}/set_env.sh; mindie_llm_server; ATB_SPEED_HOME_PATH=$({locate}) mindie_llm_server"
    container = start(lab, "npu-01", script, image="mindie_wheel")
    lab.expect_log(container, READY)
    assert "No module named 'atb_llm'" in lab.logs(container)
    assert lab.answer("192.0.2.11:1025") == "I am a MindIE stand-in on 1 node and 2 devices."
