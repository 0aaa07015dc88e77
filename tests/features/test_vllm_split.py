"""vllm-ascend with prefill and decode apart, in the lab."""

from ..driving import vllm
from ..traffic import GATEWAY, seconds_until, status_of

KEY = "of-router-and-engines"


def side(hosts, devices="0-1", **keys):
    return {"hosts": hosts, "devices": devices, "replicas": len(hosts.split(",")), **keys}


def test_a_request_passes_three_nodes_and_a_new_decode_replica_restarts_no_engine(lab):
    service = vllm(served_name="m", prefill=side("npu-01"), decode=side("npu-02"), router={"hosts": "npu-03"})
    service["secret_env"] = {"VLLM_API_KEY": KEY}
    lab.deploy({"s": service})
    assert "Prefill ran on npu-01 and decode on npu-02" in lab.chat("npu-03", "m", key=KEY)
    assert status_of(lab, "http://192.0.2.13:8000/v1/models") == "401"
    engines = {key: found for key, found in lab.containers().items() if key[0] != "npu-03"}
    assert len(engines) == 2

    assert lab.deploy({"s": service}).changed == 0

    lab.deploy({"s": {**service, "decode": side("npu-02,npu-04")}})
    assert engines.items() <= lab.containers().items()
    lab.shell("npu-02", "docker ps -q | xargs docker stop")
    answers = (lab.call("run", "curl", "-s", "192.0.2.13:8000/healthcheck").text for _ in range(100))
    assert any('"decode_instances": 1' in answer for answer in answers)
    assert "Prefill ran on npu-01 and decode on npu-04" in lab.chat("npu-03", "m", key=KEY)


def test_no_outgoing_connection_can_take_a_port_of_kv_transfer_or_hccl_even_after_a_boot(lab):
    reserved = "/proc/sys/net/ipv4/ip_local_reserved_ports"
    lab.shell("npu-01", f"echo 50000 > {reserved}")
    lab.deploy({"s": vllm(prefill=side("npu-01"), decode=side("npu-02"))})
    assert lab.shell("npu-01", f"cat {reserved}") == "36000-36001,50000,60000-60001"
    lab.call("stop", "npu-01").succeeded()
    lab.call("start", "npu-01").succeeded()
    seconds_until(lambda: lab.shell("npu-01", f"cat {reserved}") == "36000-36001,60000-60001", 30)


def test_a_gateway_follows_the_routers_key_through_a_change_and_a_rollback(lab):
    def services(key, revision):
        sides = {"prefill": side("npu-01"), "decode": side("npu-02"), "revision": revision}
        return {
            "s": vllm(**sides, connector="layerwise", secret_env={"VLLM_API_KEY": key}, gateway={"api_keys": ["g"]})
        }

    def answer():
        script = f"from tests.chat import ask; print(ask({GATEWAY!r}, 's', 'Who are you?', 'g'))"
        return lab.call("run", "python", "-c", script).succeeded().text

    for key, revision in (("first", "1"), ("second", "2")):
        lab.deploy(services(key, revision))
        assert "Prefill ran on npu-01" in answer()
    lab.play("rollback", services("second", "2"), ascend_only="s").succeeded()
    assert "Prefill ran on npu-01" in answer()


def test_the_other_connectors_and_both_sides_on_one_host(lab):
    moe = {"model": "{{ lab_models.moe }}", "served_name": "m", "parallel": {"dp": 2, "ep": True}}
    services = {
        "layerwise": vllm(
            **moe,
            connector="MooncakeLayerwiseConnector",
            prefill=side("npu-01", "0-3"),
            decode={**side("npu-02,npu-03", [0]), "replicas": 1, "executor": "external"},
        ),
        "hybrid": vllm(
            served_name="m", connector="hybrid", prefill=side("npu-03", "4-5"), decode=side("npu-03", "6-7")
        ),
        "datadist": vllm(
            served_name="m",
            engine_version="0.11.0",
            env={"STANDIN_VLLM_VERSION": "0.11.0"},
            prefill=side("npu-04", "0-1"),
            decode=side("npu-04", "2-3"),
        ),
    }
    # Podman can run the privileged sides, and stand-ins need no memory for the weights.
    lab.deploy(services, ascend_container_runtime="podman", ascend_ignore_findings=["memory.fit"])

    assert "Prefill ran on npu-01 and decode on npu-02" in lab.chat("npu-01", "m")
    assert "Prefill ran on npu-03 and decode on npu-03" in lab.chat("npu-03", "m")
    assert "Prefill ran on npu-04 and decode on npu-04" in lab.chat("npu-04", "m")
