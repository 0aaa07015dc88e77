import time

from ..driving import execute, mindie, vllm
from ..traffic import GATEWAY, SLOW, status_of, streaming


def test_an_update_and_a_rollback_lose_no_request(lab):
    service = vllm(hosts="npu-01,npu-02", nodes=2, parallel={"tp": 8}, env=SLOW, gateway={})
    lab.deploy({"s": service})
    with streaming(lab) as traffic:
        lab.deploy({"s": {**service, "revision": "2"}})
        updated = lab.containers()
        failed = lab.play("deploy", {"s": {**service, "env": {"STANDIN_CRASH_ON": "npu-02"}}})
    failed.failed_with("ran out of memory", "s-npu-01-0 was rolled back")
    assert traffic.problems == []
    assert {name for (node, name), identity in lab.containers().items() if updated[node, name] != identity} == {
        "ascend-s-npu-01-0"
    }

    assert lab.deploy({"s": {**service, "revision": "2"}}).changed == 0
    lab.play("remove", {}, ascend_only="s").succeeded()
    leftovers = (
        "docker ps -aq; ls -d /var/lib/npufleet* /run/npufleet* /etc/systemd/system/npufleet* 2>/dev/null || true"
    )
    assert [lab.shell(node, leftovers) for node in ("gw-01", "npu-01", "npu-02")] == ["", "", ""]


def test_what_is_in_a_gateways_way_is_named_before_anything_starts(lab):
    gateway = {"port": 22, "image": "haproxy:absent"}
    run = lab.play("deploy", {"s": vllm(hosts="npu-01", pull="never", gateway=gateway)})
    run.failed_with("listens on the gateway's port 22", "the gateway's image haproxy:absent is not on the host")
    assert run.changed == 0 and lab.containers() == {}


def test_tls_keys_and_routes(lab, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    subject = ("-subj", "/CN=gateway", "-addext", "subjectAltName=IP:192.0.2.10")
    execute(
        "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, *subject
    ).succeeded()
    secret = "k3y#%[x]${y}'\"\\"
    gateway = {"api_keys": [secret], "tls": {"cert": str(certificate), "key": key.read_text()}}
    services = {
        "s": vllm(hosts="npu-01", secret_env={"VLLM_API_KEY": "k3y-of-the-engine"}, gateway=gateway),
        "m": mindie(
            hosts="npu-02",
            gateway={"port": 9001},
            mindie_config={
                "ServerConfig": {"managementPort": 8000, "managementIpAddress": "192.0.2.12", "metricsPort": 8000}
            },
        ),
    }
    shown = lab.deploy(services, "-vvvv", "--diff").text + lab.shell("gw-01", "docker inspect $(docker ps -q)")
    assert "k3y" not in shown and key.read_text().splitlines()[1] not in shown

    def secure(path, token=secret):
        return status_of(
            lab,
            GATEWAY.replace("http", "https") + path,
            "--cacert",
            certificate,
            "-H",
            f"Authorization: Bearer {token}",
        )

    assert [secure("/v1/models"), secure("/v1/models", "wrong"), secure("/health", "wrong"), secure("/metrics")] == [
        "200",
        "401",
        "200",
        "404",
    ]
    paths = ("/v1/models", "/stopService", "/v1/models/../../stopService", "//stopService", "/%73topService")
    assert [status_of(lab, f"http://192.0.2.10:9001{path}", "--path-as-is") for path in paths] == ["200", *["404"] * 4]

    gateway["tls"]["key"] = key.read_text().replace(key.read_text().splitlines()[2], "A" * 64)
    lab.play("deploy", services).failed_with("HAProxy refuses the new configuration")
    assert secure("/v1/models") == "200"


def test_a_replica_that_is_down_outside_the_limit_uses_the_budget_up(lab):
    service = vllm(hosts="npu-01,npu-02", parallel={"tp": 8}, gateway={})
    lab.deploy({"s": service})
    lab.shell("npu-01", "docker kill ascend-s-npu-01-0")
    time.sleep(3)  # HAProxy takes a replica for down after three checks.
    lab.play("deploy", {"s": {**service, "revision": "2"}}, "--limit", "npu-02").failed_with("rollout.unavailable")
