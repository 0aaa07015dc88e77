from pathlib import Path

from ..driving import mindie
from ..lab.tests.mindie_certificates import issue
from ..traffic import GATEWAY, status_of


def test_two_nodes_serve_through_mutual_tls_and_show_no_key(lab, tmp_path):
    authority, client = issue(tmp_path, "ca")["cert"], issue(tmp_path, "client")
    leader, follower = issue(tmp_path, "npu-01", "192.0.2.11"), issue(tmp_path, "npu-02", "192.0.2.12")
    as_text = {part: Path(path).read_text() for part, path in follower.items()}
    tls = {"ca": authority, **leader, "client": client, "hosts": {"npu-02": as_text}}
    image = "{{ lab_images.mindie_wheel }}"
    services = {"s": mindie(hosts="npu-01,npu-02", nodes=2, image=image, tls=tls, gateway={"api_keys": "k3y"})}
    services["s"]["allow_from"] = "any"  # So that mutual TLS alone keeps callers out.

    plan = tmp_path / "plan.json"
    shown = lab.deploy(services, "-vvv", "--diff", ascend_plan_file=str(plan)).text + plan.read_text()
    question = ("--oauth2-bearer", "k3y", "--data", '{"model": "s", "prompt": "Who are you?"}')
    assert "2 nodes" in lab.call("run", "curl", "-s", f"{GATEWAY}/v1/completions", *question).text
    engine, trusting = "https://192.0.2.11:8000/v1/models", ("--cacert", authority)
    assert status_of(lab, engine, *trusting, "--cert", client["cert"], "--key", client["key"]) == "200"
    # In TLS 1.3 the refusal follows the handshake, so curl meets it while it sends or while it receives.
    assert lab.call("run", "curl", "-sS", engine, *trusting).status in (55, 56)
    assert lab.deploy(services).changed == 0

    shown += lab.play("status", services, "-vvv").succeeded().text
    shown += "".join(lab.shell(node, "docker inspect $(docker ps -q)") for node in ("gw-01", "npu-01", "npu-02"))
    for pair in (leader, follower, client):
        assert Path(pair["key"]).read_text().splitlines()[5] not in shown
