import re
import subprocess

from ..driving import vllm
from ..traffic import GATEWAY, seconds_until, status_of

PASSWORD = "correct-horse-battery"
FORGET_IMAGES = "docker image prune -af"


def test_an_archive_serves_engine_and_gateway_with_the_registry_off(lab, tmp_path):
    names = "192.0.2.1:5000/ascend/vllm-ascend:v0.23.0 192.0.2.1:5000/lab/haproxy:debian"
    lab.shell("npu-01", f"for name in {names}; do docker pull -q $name; done; docker save -o /tmp/images.tar {names}")
    lab.call("run", "scp", "-q", "npu-01:/tmp/images.tar", tmp_path).succeeded()
    for node in ("npu-02", "gw-01"):
        lab.shell(node, FORGET_IMAGES)
    services = {"s": vllm(hosts="npu-01,npu-02", nodes=2, image_archive=str(tmp_path / "images.tar"), gateway={})}
    lab.call("stop", "registry").succeeded()
    try:
        lab.shell("npu-02", "mkdir /small && mount -t tmpfs -o size=1m none /small")
        refused = lab.play("deploy", services, ansible_remote_tmp="/small")
        refused.failed_with("image.archive", "GiB free")
        assert lab.containers() == {}
        # All hosts get their images in one step, so the gateway has its own after the first run.
        copied = [re.findall(r"\[(\S+)\] copying", run.text) for run in (refused, lab.deploy(services))]
        assert copied == [["gw-01"], ["npu-02"]]
        assert status_of(lab, f"{GATEWAY}/v1/models") == "200"
        assert lab.shell("npu-02", "find /root /small -name '*.tar'") == ""
        assert lab.deploy(services).changed == 0
    finally:
        lab.shell("npu-02", "umount /small; rmdir /small")
        lab.call("start", "registry").succeeded()


def test_a_login_is_used_and_not_left_behind(lab, tmp_path):
    """A second real registry, which asks for a password, runs on the node's loopback."""
    hashed = subprocess.check_output(
        ["perl", "-e", f"print crypt('{PASSWORD}', '$2b$04$' . 'a' x 21 . 'e')"], text=True
    )
    config = "version: 0.1\nstorage: {inmemory: {}}\nhttp: {addr: '127.0.0.1:5001'}\n"
    config += "auth: {htpasswd: {realm: r, path: /tmp/users}}\n"
    (tmp_path / "users").write_text(f"deploy:{hashed}\n")
    (tmp_path / "registry.yml").write_text(config)
    lab.call("run", "scp", "-q", tmp_path / "users", tmp_path / "registry.yml", "npu-01:/tmp").succeeded()
    source, image = "192.0.2.1:5000/ascend/vllm-ascend:v0.23.0", "127.0.0.1:5001/vllm:v0.23.0"
    with lab.background("node", "npu-01", "sh", "-c", "exec docker-registry serve /tmp/registry.yml 2>/dev/null >&2"):
        seconds_until(lambda: lab.call("node", "npu-01", "curl", "-s", "127.0.0.1:5001").status == 0, 30)
        lab.shell(
            "npu-01",
            f"export DOCKER_CONFIG=/tmp/pusher; docker login -u deploy -p {PASSWORD} 127.0.0.1:5001; "
            f"docker pull -q {source}; docker tag {source} {image}; docker push -q {image}; "
            f"docker rmi {image}; rm -r /tmp/pusher",
        )
        services = {"s": vllm(hosts="npu-01", image=image)}
        lab.play("deploy", services).failed_with("image.pull", "ascend_registries")
        logins = {"127.0.0.1:5001": {"username": "deploy", "password": PASSWORD}}
        assert PASSWORD not in lab.deploy(services, "-vvv", "--diff", ascend_registries=logins).text
    assert lab.shell("npu-01", "find /run /root -maxdepth 2 -name config.json") == ""
