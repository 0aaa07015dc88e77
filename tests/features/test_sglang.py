"""SGLang's containers are privileged, so these tests use Podman."""

from ..traffic import seconds_until, status_of

PODMAN = {"ascend_container_runtime": "podman"}
KEY = "-sglang key 0123456789"


def sglang(**keys):
    return {"engine": "sglang", "image": "{{ lab_images.sglang }}", "model": "{{ lab_models.dense }}", **keys}


def test_two_nodes_serve_with_a_hidden_key_and_heal(lab):
    sizes = {"dp": 2, "tp": 8, "ep": True}
    services = {"s": sglang(model="{{ lab_models.moe }}", hosts="npu-01,npu-02", parallel=sizes, args={"api-key": KEY})}
    first = lab.deploy(services, **PODMAN)
    assert "SGLang stand-in on 2 nodes and 16 devices" in lab.chat("npu-01", "s", key=KEY)
    assert status_of(lab, "http://192.0.2.11:8000/v1/models") == "401"
    assert KEY not in first.text + lab.shell("npu-01", "podman inspect ascend-s-npu-01-0; ps -eww -o args")
    assert lab.deploy(services, **PODMAN).changed == 0

    before = lab.containers("podman")
    lab.shell("npu-02", "podman exec ascend-s-npu-01-0 sh -c 'kill -9 $(pgrep -P 1 -f with_keys)'")
    seconds_until(lambda: len(set(lab.containers("podman").values()) - set(before.values())) == 2, 90)
    seconds_until(lambda: status_of(lab, "http://192.0.2.11:8000/health") == "200", 90)
    assert "on 2 nodes" in lab.chat("npu-01", "s", key=KEY)


def test_a_request_passes_router_prefill_and_decode_on_different_nodes(lab):
    def split(decode_hosts):
        decode = {"hosts": decode_hosts, "parallel": {"dp": 2}}
        return {"s": sglang(devices="0-3", router={"hosts": "npu-01"}, prefill={"hosts": "npu-02"}, decode=decode)}

    lab.deploy(split("npu-03"), **PODMAN)
    assert "Prefill ran on npu-02 and decode on npu-03." in lab.chat("npu-01", "s")
    assert lab.deploy(split("npu-03"), **PODMAN).changed == 0

    engines = {place: start for place, start in lab.containers("podman").items() if place[0] != "npu-01"}
    lab.deploy(split("npu-03,npu-04"), **PODMAN)
    assert len(engines) == 2 and engines.items() <= lab.containers("podman").items()

    lab.shell("npu-03", "podman stop ascend-s-npu-03-0")
    workers = "http://192.0.2.11:8000/workers"
    assert status_of(lab, workers) == "401"
    token = lab.shell("npu-01", "cat /var/lib/npufleet-ascend/ascend-s-npu-01-router/*/token")
    listing = ("run", "curl", "-sf", "--oauth2-bearer", token, workers)
    seconds_until(lambda: "192.0.2.13" not in lab.call(*listing).succeeded().text, 30)
    assert "decode on npu-04." in lab.chat("npu-01", "s")
