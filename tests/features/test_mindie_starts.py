"""MindIE beside itself on one host, with the torch backend, and from the wheel as its guide starts it."""

import json
import shlex

from ..lab.standins.mindie.install import WHEEL
from ..lab.tests.mindie_inputs import valid_config
from ..traffic import seconds_until, status_of
from .test_moving_over import CANN, by_hand, imported

QWEN = {"recipe": "qwen3-32b", "model": "{{ lab_models.dense }}", "image": "{{ lab_images.mindie }}", "hosts": "npu-01"}
TORCH = {"BackendConfig": {"ModelDeployConfig": {"ModelConfig": [{"backendType": "torch"}]}}}


def test_two_replicas_load_at_once_on_one_host_only_with_their_own_lccl_ports(lab):
    slow = {"STANDIN_LOAD_SECONDS": 4}
    # LCCL takes its default port for a value that it cannot read.
    lab.play("deploy", {"qwen": {**QWEN, "env": {**slow, "LCAL_COMM_ID": "default"}}}).failed_with("log.lccl_port")
    lab.deploy({"qwen": {**QWEN, "env": slow}})
    assert all("4 devices" in lab.chat("npu-01", "qwen", port) for port in (8000, 8004))


def test_the_torch_backend_starts(lab):
    lab.deploy({"qwen": {**QWEN, "image": "{{ lab_images.mindie_wheel }}", "replicas": 1, "mindie_config": TORCH}})
    assert "4 devices" in lab.chat("npu-01", "qwen")


def test_a_daemon_from_the_wheel_is_imported_with_its_own_config(lab, tmp_path):
    by_hand(lab, "npu-01", "mindie_wheel", "wheel", (2, 3), "sleep 600", "--init")
    config = valid_config(False)
    config["BackendConfig"]["ScheduleConfig"]["maxBatchSize"] = 123
    script = [
        f"{CANN}; . {WHEEL.home}/set_env.sh; export ATB_SPEED_HOME_PATH={WHEEL.models} MIES_CONTAINER_IP=192.0.2.11",
        f"echo {shlex.quote(json.dumps(config))} > {WHEEL.default_config}",
        "nohup mindie_llm_server > /root/output.log 2>&1 &",
    ]
    lab.shell("npu-01", f"docker exec wheel bash -c {shlex.quote('; '.join(script))}")
    seconds_until(lambda: status_of(lab, "http://192.0.2.11:1025/v1/models") == "200", 60)
    _, text = imported(lab, tmp_path / "imported.yml")
    lab.shell("npu-01", "docker rm --force wheel")
    assert "max-batch-size: 123" in text and "GRPC_POLL_STRATEGY" not in text
