"""Runs a playbook as AWX runs a job: through ansible-runner, in a terminal, with answers as extra vars."""

import json
import os
import tempfile
from pathlib import Path

from ..driving import execute
from ..planning import ROOT
from .environment import stock_programs
from .rules import extra_vars_file

# Nothing answers a prompt, so one ends the job with the status "timeout".
_SETTINGS = {"idle_timeout": 90}


class Job:
    def __init__(self, output, directory):
        assert directory.is_dir(), output.text
        events = (json.loads(path.read_text()) for path in directory.glob("job_events/*.json"))
        self.events = sorted(events, key=lambda event: event["counter"])
        self.status = (directory / "status").read_text()
        # AWX's log view is made of these.
        self.log = "\n".join(event["stdout"] for event in self.events)
        recaps = [event["event_data"] for event in self.events if event["event"] == "playbook_on_stats"]
        assert recaps, self.log
        self.artifacts, self.changed = recaps[0]["artifact_data"], sum(recaps[0]["changed"].values())

    def ended(self, status):
        assert self.status == status and "Traceback" not in self.log, self.log
        return self

    @property
    def result(self):
        return self.artifacts["npufleet_result"]

    @property
    def codes(self):
        return [finding["code"] for finding in self.result["findings"]]


def run_job(playbook, inventories, extra_vars, *arguments, run=execute):
    """`inventories` are arguments for ansible-playbook, as are `arguments`."""
    programs = stock_programs()
    with tempfile.TemporaryDirectory() as scratch:
        private = Path(scratch)
        (private / "env").mkdir()
        (private / "env/settings").write_text(json.dumps(_SETTINGS))
        (private / "answers").write_text(extra_vars_file(extra_vars))
        words = " ".join(map(str, (*inventories, "-e", f"@{private}/answers", *arguments)))
        runner = ("ansible-runner", "run", private, "--project-dir", ROOT, "--ident", "job", f"--cmdline={words}")
        stock = (
            "env",
            "-u",
            "PYTHONPATH",
            "-u",
            "ANSIBLE_DISPLAY_SKIPPED_HOSTS",
            f"PATH={programs}:{os.environ['PATH']}",
        )
        return Job(run(*stock, *runner, "-p", f"playbooks/{playbook}.yml"), private / "artifacts/job")
