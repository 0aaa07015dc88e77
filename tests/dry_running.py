"""Carries out a planned dry run on this machine, in place of a container."""

import json
import os
import shlex
import subprocess

from .unit.hosts_in_memory import Hosts

IN_CONTAINER = "/etc/ascend-serve"


def dry_runs_of(hosts):
    """Each host and dry run in the inspections of the last run."""
    images = ((host, image) for host, order in hosts.orders.items() for image in order["images"])
    return [(host, dry_run) for host, image in images for dry_run in image.get("dry_runs", ())]


def planned_dry_runs(service, count=1, model_config=None):
    hosts = Hosts(count)
    for seen in hosts.seen.values() if model_config else ():
        seen["models"][service["model"]] = Hosts.model(model_config)
    run = hosts.run("deploy", {"s": service})
    assert not run.errors, run.findings
    return [dry_run for _, dry_run in dry_runs_of(hosts)]


def answer_to(dry_run, directory, more_words="", wrapper=(), **variables):
    """`more_words` go to the end of the command, past the planner's own rules."""
    directory.mkdir(exist_ok=True)
    for path, text in dry_run["files"].items():
        if path == dry_run["script"]:
            text = f"{text.rstrip()} {shlex.join(shlex.split(more_words))}".replace(IN_CONTAINER, str(directory))
        (directory / os.path.basename(path)).write_text(text)
    command = [*wrapper, "bash", directory / os.path.basename(dry_run["script"])]
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    done = subprocess.run(command, env=environment, cwd=directory, capture_output=True, text=True, timeout=600)
    answers = [line for line in done.stdout.splitlines() if line.startswith("ascend-dry-run: ")]
    assert answers, done.stdout + done.stderr
    answer = json.loads(answers[-1].partition(": ")[2])
    return answer["outcome"], answer["words"]
