"""Ansible's default is to copy each module to the host, with its arguments, before it runs it."""

import base64

from ..driving import vllm

KEY, PASSWORD = "key-0123456789", "password-0123456789"
SERVICES = {"s": vllm(hosts="npu-01", secret_env={"VLLM_API_KEY": KEY})}
LOGINS = {"192.0.2.1:5000": {"username": "operator", "password": PASSWORD}}
NO_PIPELINING = {"ANSIBLE_PIPELINING": "false"}
# With this, the host keeps all that a run which is killed at any moment could leave there.
KEEPING_FILES = {**NO_PIPELINING, "ANSIBLE_KEEP_REMOTE_FILES": "true"}


def files_with_secrets(lab, home="/root"):
    """Looks for each secret as it is, and in base64 at each of the three offsets."""
    forms = [KEY, PASSWORD]
    forms += [base64.b64encode(secret[start:].encode()).decode()[:12] for secret in forms for start in range(3)]
    patterns = " ".join(f"-e {form}" for form in forms)
    return lab.shell("npu-01", f"grep -rlF {patterns} {home}/.ansible /dev/shm || true").split()


def deploy_and_look_for_secrets(lab, home="/root", **variables):
    try:
        lab.play(
            "deploy", SERVICES, "--limit", "npu-01", options=KEEPING_FILES, ascend_registries=LOGINS, **variables
        ).succeeded()
        assert "stand-in" in lab.chat("npu-01", "s", key=KEY)
        assert lab.shell("npu-01", f"ls {home}/.ansible/tmp/*/AnsiballZ_call_host.py")
        assert files_with_secrets(lab, home) == []
        assert "npufleet" not in lab.shell("npu-01", "ls -A /dev/shm")
    finally:
        lab.shell("npu-01", f"rm -rf {home}/.ansible")


def test_no_secret_reaches_ansibles_directory_on_the_host(lab):
    deploy_and_look_for_secrets(lab)
