"""A renamed service takes over its gateway's port, and its clients notice nothing."""

from ..driving import vllm
from ..traffic import SERVERS, SLOW, streaming


def test_a_rename_that_fails_and_then_works_loses_no_request(lab):
    def service(key, **env):
        secrets = {"secret_env": {"VLLM_API_KEY": key}, "gateway": {"api_keys": ["g"]}}
        return vllm(hosts="npu-01,npu-02", served_name="s", env={**SLOW, **env}, **secrets)

    lab.deploy({"a": service("0ld-key")})
    with streaming(lab, key="g") as traffic:
        lab.play("deploy", {"b": service("new", STANDIN_CRASH_ON="npu-01")}, ascend_prune=True).failed_with(
            "b-npu-01-0"
        )
        assert lab.shell("gw-01", SERVERS) == "2"
        lab.deploy({"b": service("new")}, ascend_prune=True)
    assert traffic.problems == []
    assert {name for _, name in lab.containers()} == {"ascend-b-npu-01-0", "ascend-b-npu-02-0"}
    assert lab.shell("gw-01", "docker ps -a --format '{{.Names}}'") == "ascend-gateway..default.b"
    assert lab.shell(
        "gw-01", "grep -rl 0ld-key /var/lib/npufleet-ascend || true; ls /var/lib/npufleet-ascend/.boot"
    ) == ("ascend-gateway..default.b")
    assert lab.deploy({"b": service("new")}).changed == 0
