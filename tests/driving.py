"""Drives the lab as an operator would: through its command, and ansible-playbook."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from .planning import ROOT

_LAB_NUMBERS = count()
_PLAIN_OUTPUT = {"ANSIBLE_NOCOLOR": "1", "ANSIBLE_DISPLAY_SKIPPED_HOSTS": "false"}


class Output:
    def __init__(self, process):
        self.status, self.text = process.returncode, process.stdout

    @property
    def changed(self):
        recap = re.findall(r"^\S+\s+: ok=\d+\s+changed=(\d+)", self.text, re.MULTILINE)
        assert recap, self.text
        return sum(map(int, recap))

    @property
    def marked(self):
        """The hosts that the recap marks as failed or unreachable."""
        rows = re.findall(r"^(\S+)\s+: ok=.*?(unreachable|failed)=[1-9]", self.text, re.MULTILINE)
        return dict(rows)

    def succeeded(self):
        assert self.status == 0, self.text
        return self

    def failed_with(self, *words):
        assert self.status != 0 and "Traceback (most recent" not in self.text, self.text
        assert [word for word in words if word not in self.text] == [], self.text
        return self


def _process_options(cwd=ROOT, **env):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", **_PLAIN_OUTPUT, **env}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return {**streams, "text": True, "cwd": cwd, "env": environment}


def execute(*argv, timeout=900, **options):
    return Output(subprocess.run(list(map(str, argv)), timeout=timeout, **_process_options(**options)))


@contextmanager
def _playbook_command(playbook, services, variables):
    path = playbook if "." in str(playbook) else ROOT / f"playbooks/{playbook}.yml"
    with tempfile.TemporaryDirectory() as directory:
        extra = Path(directory, "services.json")
        extra.write_text(json.dumps({"ascend_services": services, **variables}))
        yield "ansible-playbook", path, "-e", f"@{extra}"


class Lab:
    def __init__(self, name, nodes):
        self.name, self.nodes = name, [f"npu-{number:02}" for number in range(1, nodes + 1)]

    def call(self, *arguments, **options):
        return execute(ROOT / "tests/lab/lab", *arguments, LAB_NAME=self.name, **options)

    def shell(self, node, script):
        return self.call("node", node, "sh", "-ec", script).succeeded().text.strip()

    def on_every_node(self, script):
        with ThreadPoolExecutor() as pool:
            return dict(zip(self.nodes, pool.map(lambda node: self.shell(node, script), self.nodes)))

    def play(self, playbook, services, *arguments, options=None, **variables):
        with _playbook_command(playbook, services, variables) as command:
            return self.call("run", *command, *arguments, **options or {})

    @contextmanager
    def background(self, *arguments, **options):
        """The process and all that it forked are killed when the block ends."""
        argv = [str(word) for word in (ROOT / "tests/lab/lab", *arguments)]
        options = _process_options(LAB_NAME=self.name, PYTHONUNBUFFERED="1", **options)
        with subprocess.Popen(argv, start_new_session=True, **options) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    @contextmanager
    def playing(self, playbook, services, *arguments, wrapper=(), **options):
        with (
            _playbook_command(playbook, services, {}) as command,
            self.background("run", *wrapper, *command, *arguments, **options) as process,
        ):
            yield process

    @staticmethod
    def outcome_of(process):
        """Waits for a run that `playing` has begun."""
        text, _ = process.communicate(timeout=600)
        return Output(subprocess.CompletedProcess(process.args, process.returncode, text))

    def deploy(self, services, *arguments, **variables):
        return self.play("deploy", services, *arguments, **variables).succeeded()

    def inventories(self, *more):
        """Arguments that add inventories to the lab's own."""
        own = self.call("run", "printenv", "ANSIBLE_INVENTORY").succeeded().text.strip()
        return [word for path in (own, *more) for word in ("-i", path)]

    def containers(self, runtime="docker"):
        """By (node, name): the id and start time of each running container."""
        inspect = f"{runtime} inspect --format '{{{{.Name}}}} {{{{.Id}}}} {{{{.State.StartedAt}}}}'"
        listings = self.on_every_node(f"{runtime} ps -q | xargs -r {inspect}")
        rows = ((node, line.split(None, 1)) for node, listing in listings.items() for line in listing.splitlines())
        return {(node, name.lstrip("/")): identity for node, (name, identity) in rows}

    def restarted_since(self, before):
        now = self.containers()
        return {name for (node, name), identity in before.items() if now.get((node, name)) != identity}

    def chat(self, node, model, port=8000, question="Who are you?", key=None):
        url = f"http://192.0.2.{10 + int(node[-2:])}:{port}"
        script = f"from tests.chat import ask; print(ask({url!r}, {model!r}, {question!r}, {key!r}))"
        return self.call("run", "python", "-c", script).succeeded().text

    def reset(self):
        """Keeps the images, whose pulls would dominate the tests' time."""
        self.call("heal").succeeded()
        clear = "$runtime ps -aq | xargs -r $runtime rm -f"
        clear += "; nft delete table inet npufleet_ascend 2>/dev/null || true"
        stored = "/var/lib/npufleet* /run/npufleet* /etc/systemd/system/npufleet* /etc/systemd/system/*/npufleet*"
        stored += " /var/log/npufleet*"
        script = f"for runtime in docker podman; do {clear}; done; rm -rf {stored}"
        self.on_every_node(script)
        self.shell("gw-01", script)


@contextmanager
def running_lab(nodes, *arguments):
    lab = Lab(f"test-{os.getpid()}-{next(_LAB_NUMBERS)}", nodes)
    try:
        lab.call("up", "--nodes", nodes, *arguments).succeeded()
        yield lab
    finally:
        lab.call("down")


def vllm(**keys):
    return {"engine": "vllm", "image": "{{ lab_images.vllm }}", "model": "{{ lab_models.dense }}", **keys}


def mindie(**keys):
    return {"engine": "mindie", "image": "{{ lab_images.mindie }}", "model": "{{ lab_models.dense }}", **keys}
