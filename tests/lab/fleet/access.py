"""How SSH and Ansible on the controller reach the nodes: keys, inventory and environment."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import NoReturn

from . import controller, kernel
from .commands import LabError, run
from .layout import CONTROLLER_ADDRESS, REGISTRY, REPOSITORY, Lab, write_file

NODE_PYTHON = "/usr/bin/python3"


def key_directory(lab: Lab) -> Path:
    return lab.state / "keys"


def hosts_file(lab: Lab) -> str:
    return "127.0.0.1 localhost\n::1 localhost\n" + "".join(f"{host.address} {host.name}\n" for host in lab.hosts)


def write_ssh_files(lab: Lab) -> None:
    keys = key_directory(lab)
    keys.mkdir(mode=0o700)
    (lab.state / "masters").mkdir(mode=0o700)
    for name in ("client", "host"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", keys / name)
    host_key = " ".join((keys / "host.pub").read_text().split()[:2])
    known = "".join(f"{host.name},{host.address},{host.address6} {host_key}\n" for host in lab.hosts)
    write_file(lab.state / "ssh/ssh_known_hosts", known)
    settings = f"User root\nIdentityFile {keys / 'client'}\nIdentitiesOnly yes\nUserKnownHostsFile /dev/null\n"
    write_file(lab.state / "ssh/ssh_config", settings + "BatchMode yes\nUpdateHostKeys no\n")
    write_file(lab.state / "hosts", f"{hosts_file(lab)}127.0.1.1 {os.uname().nodename}\n")


def write_inventory(lab: Lab, images: dict[str, str], models: dict[str, str]) -> None:
    def members(with_npus: bool) -> dict[str, dict[str, str]]:
        return {host.name: {"ansible_host": host.address} for host in lab.hosts if host.has_npus == with_npus}

    connection = {"ansible_user": "root", "ansible_python_interpreter": NODE_PYTHON}
    inventory = {
        "all": {
            "vars": {
                "lab_images": images,
                "lab_models": models,
                "lab_registry": REGISTRY,
                "ascend_gateway_image": images["haproxy"],
            }
        },
        "ascend": {"hosts": members(True), "vars": {"ascend_hardware": lab.shape.hardware, **connection}},
        "ascend_gateway": {"hosts": members(False), "vars": connection},
    }
    write_file(lab.state / "inventory.json", json.dumps(inventory, indent=2))


def become_command(lab: Lab, argv: list[str]) -> NoReturn:
    controller.join(lab)
    # OpenSSH and Paramiko both read the system's known hosts, so the user's ~/.ssh is never written.
    kernel.keep_mounts_to_this_process()
    kernel.bind(lab.state / "ssh", Path("/etc/ssh"))
    kernel.bind(lab.state / "hosts", Path("/etc/hosts"))
    environment = _environment(lab)
    try:
        os.execvpe(argv[0], argv, environment)
    except OSError as error:
        raise LabError(f"cannot run {argv[0]}: {error.strerror}") from None


def _environment(lab: Lab) -> dict[str, str]:
    environment = {
        "ANSIBLE_PIPELINING": "true",
        "ANSIBLE_PYTHON_INTERPRETER": NODE_PYTHON,
        **os.environ,
        "PATH": f"{REPOSITORY / '.venv/bin'}:{os.environ.get('PATH', os.defpath)}",
        "ANSIBLE_INVENTORY": str(lab.state / "inventory.json"),
        "ANSIBLE_REMOTE_USER": "root",
        "ANSIBLE_PRIVATE_KEY_FILE": str(key_directory(lab) / "client"),
        # Named by address, so that `stop` can close the masters of one node.
        "ANSIBLE_SSH_CONTROL_PATH_DIR": str(lab.state / "masters"),
        "ANSIBLE_SSH_CONTROL_PATH": "%(directory)s/%%h-%%r",
    }
    if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in environment):
        direct = ["localhost", "127.0.0.1", CONTROLLER_ADDRESS, *(host.address for host in lab.hosts)]
        environment["no_proxy"] = environment["NO_PROXY"] = ",".join(direct)
    return environment
