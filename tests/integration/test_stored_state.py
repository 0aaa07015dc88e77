"""What a release stored opens in every later one. What is damaged is written again, and what is newer is refused."""

import json

import pytest

from ..driving import execute, mindie, vllm
from ..planning import ROOT
from ..traffic import GATEWAY, SERVERS, seconds_until, status_of

STORED = "/var/lib/npufleet-ascend"
UNIT = "/etc/systemd/system/npufleet-ascend.service"
GATEWAY_CONTAINER = "docker inspect --format '{{.Id}} {{.State.StartedAt}}' $(docker ps -q)"


def checked_out(commit, directory):
    if not (ROOT / ".git").exists():
        pytest.skip("the release is taken from git's history")
    execute("sh", "-ec", f"git archive {commit} | tar -x -C {directory}").succeeded()
    return directory


def test_a_fleet_of_the_first_release_is_kept_rolled_back_to_and_updated(lab, tmp_path):
    release = checked_out("31a188a", tmp_path)
    services = {
        "s": vllm(hosts="npu-01,npu-02", nodes=2, secret_env={"VLLM_API_KEY": "k"}, gateway={"api_keys": ["g"]}),
        "m": mindie(hosts="npu-03", args="--dtype half"),
    }
    lab.play(release / "playbooks/deploy.yml", services).succeeded()
    released, gateway = lab.containers(), lab.shell("gw-01", GATEWAY_CONTAINER)
    generations = lab.shell("npu-01", f"ls {STORED}/*")
    status = lab.play("status", services).succeeded().text
    assert "replica.old_defaults" in status and "state.damaged" not in status
    # The gateway gets today's configuration by a reload, and each host today's boot unit.
    assert lab.deploy(services).changed and lab.containers() == released
    assert all(lab.shell(node, f"grep -c ^Wants= {UNIT}") == "1" for node in ("npu-02", "npu-03", "gw-01"))
    assert lab.deploy(services).changed == 0

    # Damage to files that have no checksums yet.
    lab.shell("npu-03", f"truncate -s 100 {STORED}/*/*/launcher.py")
    assert "repaired files" in lab.deploy(services).text and lab.containers() == released

    crashing = {**services["s"], "env": {"STANDIN_CRASH_ON": "npu-02"}}
    lab.play("deploy", {**services, "s": crashing}).failed_with("s-npu-01-0 was rolled back")
    assert lab.shell("npu-01", f"ls {STORED}/*") == generations
    assert status_of(lab, f"{GATEWAY}/v1/models", "-H", "Authorization: Bearer g") == "200"

    rolled_back = lab.containers()
    lab.deploy({name: {**service, "revision": "2"} for name, service in services.items()})
    assert lab.restarted_since(rolled_back) == {"ascend-s-npu-01-0", "ascend-m-npu-03-0"}
    assert lab.shell("gw-01", GATEWAY_CONTAINER) == gateway
    assert "replica.old_defaults" not in lab.play("status", services).text
    lab.play("rollback", services, ascend_only="s", ascend_to=1).succeeded()
    assert lab.shell("npu-01", f"ls {STORED}/*") == generations


def test_the_second_releases_history_opens_and_its_shelf_is_gone_back_to_with_todays_secrets(lab, tmp_path):
    def version(seed, key):
        return {"s": vllm(hosts="npu-01,npu-02", args=f"--seed {seed}", secret_env={"VLLM_API_KEY": key}, gateway={})}

    release, today, file = checked_out("b069342", tmp_path), version(2, "todays-key"), tmp_path / "history.json"
    for services in (version(1, "leaked-key"), today):
        lab.play(release / "playbooks/deploy.yml", services).succeeded()
    released = lab.containers()
    assert "state.damaged" not in lab.deploy(today).text and lab.containers() == released
    assert set(lab.on_every_node(f"grep -rl leaked-key {STORED} 2>/dev/null || true").values()) == {""}

    lab.play("rollback", today, ascend_only="s").succeeded()
    assert lab.shell("npu-02", "pgrep -af 'bin/vll[m] serve' | grep -o -- '--seed [0-9]' | sort -u") == "--seed 1"
    assert status_of(lab, f"{GATEWAY}/v1/models", "-H", "Authorization: Bearer todays-key") == "200"
    assert lab.deploy(today).changed == 0
    lab.play("history", today, ascend_history_file=str(file)).succeeded()
    assert [own["outcome"] for own in json.loads(file.read_text())["services"]["s"]] == ["verified"] * 3


def test_damaged_files_are_written_again_without_a_restart(lab):
    services = {"s": vllm(secret_env={"VLLM_API_KEY": "k"}, gateway={})}
    lab.deploy(services)
    before, gateway = lab.containers(), lab.shell("gw-01", GATEWAY_CONTAINER)
    for node, name in zip(lab.nodes, ("launcher.py", "secrets.json", "spec.json", "verified")):
        lab.shell(node, f"truncate -s 5 {STORED}/*/*/{name}")
    lab.shell("gw-01", f"truncate -s 0 {STORED}/.gateways/*/state.json")

    status = lab.play("status", services).failed_with(
        "launcher.py on npu-01", "secrets.json on npu-02", "state.json is damaged"
    )
    assert "replica.not_serving" not in status.text
    # The replicas outside the limit stay in rotation, although only the old configuration knows of them.
    lab.deploy(services, "--limit", "npu-01")
    assert lab.shell("gw-01", SERVERS) == "4"
    assert lab.deploy(services).text.count("repaired files;") == 3
    assert (lab.containers(), lab.shell("gw-01", GATEWAY_CONTAINER)) == (before, gateway)
    assert lab.deploy(services).changed == 0

    lab.shell("npu-01", "docker restart ascend-s-npu-01-0")
    seconds_until(lambda: status_of(lab, "http://192.0.2.11:7100/") == "200", 30)
    lab.shell("gw-01", f"truncate -s 0 {STORED}/.gateways/*/state.json")
    lab.play("remove", {}, ascend_only="s").succeeded()
    assert lab.shell("gw-01", f"docker ps -aq; ls -A {STORED} 2>/dev/null || true") == ""


def test_a_newer_format_is_refused_with_nothing_touched(lab):
    services = {"s": vllm(hosts="npu-01,npu-02", gateway={})}
    lab.deploy(services)
    lab.shell("npu-01", f"""sed -i 's/"format": 1/"format": 2/' {STORED}/*/*/spec.json""")
    lab.shell("gw-01", f"""sed -i 's/"format": 3/"format": 4/' {STORED}/.gateways/*/state.json""")
    labels = "--label ascend_owner=default --label ascend_format=4"
    lab.shell("npu-02", f"docker create --name ascend-later {labels} $(docker images -q | head -n 1) true")
    everything = f"docker ps -a --format '{{{{.ID}}}} {{{{.State}}}}'; find {STORED} -type f -exec cksum {{}} + | sort"
    before = [lab.shell(node, everything) for node in ("npu-01", "npu-02", "gw-01")]

    for playbook in ("deploy", "remove"):
        run = lab.play(playbook, {"s": {**services["s"], "revision": "2"}}, ascend_only="s")
        run.failed_with("spec.json has format 2", "state.json has format 4", "ascend-later has format 4", "upgrade the")
    assert [lab.shell(node, everything) for node in ("npu-01", "npu-02", "gw-01")] == before
