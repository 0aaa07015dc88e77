"""Follows the guide from its first command to its last, in one shell, with the lab's servers in hosts.yml."""

import csv
import json
from pathlib import Path

from ..driving import running_lab
from ..guide import CHAPTERS, Commands, examples
from ..planning import ROOT
from ..traffic import ENDPOINT, streaming

# These would hide the settings of the project's ansible.cfg.
OVERRIDES = "ANSIBLE_INVENTORY ANSIBLE_PIPELINING ANSIBLE_COLLECTIONS_PATH"


class Operator:
    def __init__(self, lab, home):
        self.lab, self.home, self.project = lab, home, home / "fleet"
        (home / "ascend").symlink_to(ROOT)
        (home / "shell").write_text(f"cd {home}\n")

    def type(self, script):
        """Each script begins with the directory and the keys that the one before left."""
        save = f"trap '(set | grep ^[A-Z]*_KEY= || true; echo cd $PWD) > {self.home}/shell' EXIT"
        return self.lab.call("run", "bash", "-ec", f"unset {OVERRIDES}; . {self.home}/shell; {save}\n{script}")

    def follow(self, chapter, before=lambda commands: None):
        """Gives all that the commands printed, in one line."""
        printed = ""
        for example in examples(chapter):
            if not isinstance(example, Commands):
                example.apply(self.project)
                continue
            before(example)
            run = self.type(example.script)
            print(f"$ {example.script}\n{run.text}")
            run.failed_with() if example.fails else run.succeeded()
            assert example.not_printed_in(run.text) == [], run.text
            printed += run.text
        return " ".join(printed.split())

    def put_in_the_labs_servers(self):
        own = self.lab.call("run", "printenv", "ANSIBLE_INVENTORY").succeeded().text.strip()
        inventory = json.loads(Path(own).read_text())
        inventory["all"]["vars"]["ascend_image_mirrors"] = {"quay.io": "{{ lab_registry }}"}
        (self.project / "hosts.yml").write_text(json.dumps(inventory))

    def images_of(self, service):
        """The image of each member that runs."""
        members = f"docker ps -q -f label=ascend_service={service}"
        listings = self.lab.on_every_node(f"{members} | xargs -r docker inspect --format '{{{{.Config.Image}}}}'")
        return " ".join(listings.values()).split()


def test_the_guide_works_as_it_is_written(tmp_path):
    start, rack, serve, teams, update, go_back, patch, fault, bill = CHAPTERS
    with running_lab(4) as lab:
        operator = Operator(lab, tmp_path)
        operator.follow(start)
        operator.put_in_the_labs_servers()
        assert (operator.project / "group_vars/ascend/vault.yml").read_text().startswith("$ANSIBLE_VAULT")

        lab.call("fault", "npu-04", "no-device-ip", "all").succeeded()
        operator.follow(rack)
        assert "npu-04" in (operator.project / "rack.html").read_text()

        assert "stand-in" in operator.follow(serve)
        serving = lab.containers()
        assert len(operator.images_of("embed")) == 3

        operator.follow(teams)
        assert lab.restarted_since(serving) == set()

        first_images, key = operator.images_of("qwen"), operator.type("printf %s $SEARCH_KEY").text
        with streaming(lab, "qwen", key, ENDPOINT) as traffic:
            assert "passed the gate" in operator.follow(update)
        assert traffic.problems == []
        assert set(operator.images_of("qwen")).isdisjoint(first_images)

        operator.follow(go_back)
        assert operator.images_of("qwen") == first_images

        operator.follow(patch)
        assert set(lab.on_every_node("grep -c ^SystemMaxUse=2G /etc/systemd/journald.conf").values()) == {"1"}

        def break_a_device(commands):
            if commands.fails:
                lab.call("fault", "npu-04", "device-alarm", "4").succeeded()

        operator.follow(fault, before=break_a_device)
        assert len(operator.images_of("embed")) == 3

        operator.follow(bill)
        with (operator.project / "usage.csv").open(encoding="utf-8-sig") as file:
            requests = sum(int(row["requests"]) for row in csv.DictReader(file) if row["team"] == "search")
        assert requests > len(traffic.outcomes)
