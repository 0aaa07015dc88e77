"""Runs against hosts that cannot pipeline, disks that fill, and engines that answer slowly or fitfully."""

import json
from contextlib import contextmanager

import pytest

from ..driving import vllm
from ..features.test_vllm_adapters import MAKE_ADAPTERS, with_adapters
from ..integration.test_without_pipelining import (
    LOGINS,
    NO_PIPELINING,
    SERVICES,
    deploy_and_look_for_secrets,
    files_with_secrets,
)
from ..traffic import GATEWAY, seconds_until, status_of

LIMIT = ("--limit", "npu-01")
ROOT = "/var/lib/npufleet-ascend"
FILL = f"cat /dev/zero > {ROOT}/.filler || true"


def test_no_secret_is_left_by_a_login_that_becomes_root_with_su(lab):
    """su is the method with which pipelining cannot work at all."""
    lab.shell(
        "npu-01",
        "cp -a /etc/shadow /etc/shadow.before; useradd -m -p '*' -s /bin/sh deployer; echo root:lab-only | chpasswd; "
        "cp -r /root/.ssh /home/deployer; chown -R deployer /home/deployer",
    )
    try:
        become = {"ansible_become": True, "ansible_become_method": "su", "ansible_become_password": "lab-only"}
        deploy_and_look_for_secrets(lab, "/home/deployer", ansible_user="deployer", **become)
    finally:
        lab.shell("npu-01", "userdel -rf deployer; mv /etc/shadow.before /etc/shadow")


def test_a_run_that_is_killed_during_a_pull_leaves_no_password(lab):
    stalling = '#!/bin/sh\\n[ "$1" != pull ] || { touch /tmp/pulling; exec sleep 10; }\\nexec /tmp/docker "$@"\\n'
    docker = "/usr/local/bin/docker"
    lab.shell("npu-01", f"cp {docker} /tmp/docker; printf '{stalling}' > /tmp/stalling; chmod +x /tmp/stalling")
    lab.shell("npu-01", f"mount --bind /tmp/stalling {docker}")
    services, variables = {"s": {**SERVICES["s"], "pull": "always"}}, json.dumps({"ascend_registries": LOGINS})
    try:
        with lab.playing("deploy", services, *LIMIT, "-e", variables, **NO_PIPELINING):
            seconds_until(lambda: "pulling" in lab.shell("npu-01", "ls /tmp"), 60)
            assert "npufleet-login" in lab.shell("npu-01", "ls /run")
            # Ansible's workers lead sessions of their own, so the connection is cut too, as by a lost controller.
            lab.call("run", "sh", "-c", 'ssh -O exit -S "$ANSIBLE_SSH_CONTROL_PATH_DIR/192.0.2.11-root" npu-01')
        seconds_until(lambda: "npufleet-login" not in lab.shell("npu-01", "ls /run"), 20)
        assert files_with_secrets(lab) == []
    finally:
        lab.shell("npu-01", f"umount -l {docker}; rm -rf /tmp/docker /tmp/stalling /tmp/pulling /root/.ansible")


@contextmanager
def small_disk(lab):
    lab.shell("npu-01", f"mkdir -p {ROOT}; mount -t tmpfs -o size=2m,mode=700 small {ROOT}")
    try:
        yield
    finally:
        lab.shell("npu-01", f"docker ps -aq | xargs -r docker rm -f; umount -l {ROOT}")


def revision(number):
    return {"s": vllm(hosts="npu-01", revision=number, env={"STANDIN_LOAD_SECONDS": 12})}


@pytest.mark.parametrize("is_reserve_lost", [False, True])
def test_a_disk_that_fills_while_the_new_engine_loads_stops_nothing(lab, is_reserve_lost):
    with small_disk(lab):
        lab.deploy(revision(1), *LIMIT)
        ((engine, before),) = lab.containers().items()
        with lab.playing("deploy", revision(2), *LIMIT) as run:
            seconds_until(lambda: lab.containers().get(engine, before) != before, 120)
            lab.shell("npu-01", f"rm -rf {ROOT}/*/.reserve; {FILL}" if is_reserve_lost else FILL)
            loading = lab.containers()
            outcome = lab.outcome_of(run)
        assert lab.containers() == loading and "stand-in" in lab.chat("npu-01", "s")
        assert ("No space left" in outcome.text) == bool(outcome.status) == is_reserve_lost

        lab.shell("npu-01", f"rm {ROOT}/.filler")
        assert bool(lab.deploy(revision(2), *LIMIT).changed) == is_reserve_lost, outcome.text
        assert lab.containers() == loading


def test_a_disk_that_is_full_already_ends_the_update_before_anything_is_stopped(lab):
    with small_disk(lab):
        lab.deploy(revision(1), *LIMIT)
        before = lab.containers()
        lab.shell("npu-01", FILL)
        lab.play("deploy", revision(2), *LIMIT).failed_with("No space left")
        assert lab.containers() == before


def test_an_engine_that_answers_slowly_becomes_ready_and_holds_up_no_other(lab):
    # The launcher asks for one token and the run for a dozen, so the run's question is the one that takes long.
    slow = vllm(hosts="npu-01", devices="0-3", env={"STANDIN_TOKEN_SECONDS": 4}, verify={"hung_after": 0})
    quick = vllm(hosts="npu-01", devices="4-7", parallel={"tp": 2}, rollout={"gate": False})
    lab.deploy({"quick": quick}, *LIMIT)
    lab.deploy({"slow": slow, "quick": {**quick, "revision": 2, "env": {"STANDIN_LOAD_SECONDS": 6}}}, *LIMIT)
    newest_first = lab.shell("npu-01", f"ls -t {ROOT}/*/*/verified").split()
    assert len(newest_first) == 3 and "slow" in newest_first[0]


# Added to the stand-in's server: for each word of /tmp/faults, it fails one request for /health.
FITFUL = """
cat >> /opt/standin/standins/http_server.py <<'END'
import pathlib
def fitful(self, answer=Request.do_GET, faults=pathlib.Path("/tmp/faults")):
    if not (self.path == "/health" and faults.exists() and faults.read_text()):
        return answer(self)
    fault, *rest = faults.read_text().split()
    faults.write_text(" ".join(rest))
    self.close_connection = True
    if fault == "503":
        self.reply(503)
Request.do_GET = fitful
END
rm -rf /opt/standin/standins/__pycache__
"""


def test_a_503_and_a_reset_on_the_health_route_are_no_verdict(lab):
    # Without a watchdog, only the run asks for /health.
    services = {"s": vllm(hosts="npu-01", setup=FITFUL, verify={"hung_after": 0})}
    lab.deploy(services, *LIMIT)
    before = lab.containers()
    lab.shell("npu-01", "docker exec ascend-s-npu-01-0 sh -c 'echo 503 reset > /tmp/faults'")
    lab.play("status", services, *LIMIT).succeeded()
    assert lab.shell("npu-01", "docker exec ascend-s-npu-01-0 cat /tmp/faults") == ""
    assert lab.containers() == before


# Added to the stand-in's server: the launcher's request for one token passes, and each longer one fails slowly.
SLOWLY_FAILING = """
cat >> /opt/standin/standins/http_server.py <<'END'
import time
def reply_json(self, status, content, reply=Request.reply_json):
    is_long = self.body and json.loads(self.body).get("max_tokens") != 1
    time.sleep(2 if is_long else 0)
    reply(self, 500 if is_long else status, {"error": "out of workspace"} if is_long else content)
Request.reply_json = reply_json
END
rm -rf /opt/standin/standins/__pycache__
"""


def test_an_engine_that_fails_slowly_is_given_up_long_before_the_timeout(lab):
    services = {"s": vllm(hosts="npu-01", setup=SLOWLY_FAILING, verify={"timeout": 300})}
    said = lab.play("deploy", services, *LIMIT).failed_with("did not become ready", "out of workspace").text
    assert "within verify.timeout" not in said


# Added to the stand-in's server: loading the adapter b takes longer than a call waits.
SLOW_ADAPTER = """
cat >> /opt/standin/standins/http_server.py <<'END'
import time
def reply(self, *arguments, reply=Request.reply):
    time.sleep(25 if self.path == "/v1/load_lora_adapter" else 0)
    reply(self, *arguments)
Request.reply = reply
END
rm -rf /opt/standin/standins/__pycache__
"""


def test_an_adapter_that_takes_several_calls_to_load_is_loaded(lab):
    lab.shell("npu-01", MAKE_ADAPTERS)
    lab.deploy({"s": {**with_adapters("a")["s"], "setup": SLOW_ADAPTER}}, *LIMIT)
    before = lab.containers()
    assert lab.deploy({"s": {**with_adapters("b")["s"], "setup": SLOW_ADAPTER}}, *LIMIT).changed
    assert '"b"' in lab.call("run", "curl", "-s", "http://192.0.2.11:8000/v1/models").text
    assert lab.containers() == before


@pytest.mark.parametrize("runtime", ["docker", "podman"])
def test_a_gateway_whose_files_are_all_gone_follows_the_replicas_again(lab, runtime):
    lab.deploy({"s": vllm(hosts="npu-01", gateway={})}, ascend_container_runtime=runtime)
    lab.shell("npu-01", f"{runtime} rm -f ascend-s-npu-01-0; rm -rf {ROOT}")
    lab.shell("gw-01", f"rm -rf {ROOT}")
    lab.deploy({"s": vllm(hosts="npu-02", gateway={})}, ascend_container_runtime=runtime)
    assert {status_of(lab, f"{GATEWAY}/health") for _ in range(8)} == {"200"}
