"""For each finding about bringing weights: a fleet that raises it, and one like it that does not."""

import sys
from unittest.mock import patch

from ..models import write_model
from .local_copies import Fleet


def case(damage, job="deploy", copied=False):
    def run(change):
        fleet = Fleet(2).run() if copied else Fleet(2)
        change(fleet)
        return fleet.run(job)

    return lambda: run(damage), lambda: run(lambda fleet: None)


def set_to(**attributes):
    return lambda fleet: vars(fleet).update(attributes)


def without_the_client():
    with patch.dict(sys.modules, huggingface_hub=None):
        return case(set_to(model_source="org/name"))[0]()


def with_a_new_version(fleet):
    write_model(fleet.source, seed=1)
    return fleet.run("weights")


CASES = {
    "model.in_use": (lambda: with_a_new_version(Fleet(1).serving()), lambda: with_a_new_version(Fleet(1).run())),
    "model.source": case(lambda fleet: (fleet.source / "model-00002-of-00003.safetensors").unlink()),
    "model.client": (without_the_client, lambda: Fleet(1).run()),
    "model.unchecked": (lambda: Fleet(1).decide("preflight"), lambda: Fleet(1).run().decide("preflight")),
    "model.other_source": case(set_to(model_source="org/name@v2"), copied=True),
    "model.foreign": case(lambda fleet: write_model(fleet.copy(2), seed=1), job="weights"),
    "model.kept": case(lambda fleet: (fleet.copy(2) / "config.json").write_text("{}"), job="weights", copied=True),
    "model.relayed": case(set_to(has_firewall=True)),
    "model.copy": case(lambda fleet: (fleet.root / "npu-2").write_text("a file")),
}
