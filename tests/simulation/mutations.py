"""Puts one fault after another into a copy of the product, and fails unless the simulation finds each.

A mutation counts as caught only if it breaks one of the rules that it names, in a sequence that passes without it.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
_COPIED = ("plugins", "playbooks", "recipes", "roles", "meta", "tests")
# No more than the tests play, so each of these faults would fail `make test`.
_SEEDS = "0-149"


class Mutation(NamedTuple):
    name: str
    rules: tuple
    # Below plugins/plugin_utils.
    path: str
    right: str
    wrong: str


MUTATIONS = (
    Mutation(
        "a budget of allowed + 5",
        (1,),
        "_reconciler/budgets.py",
        "allowed = min(rollout.most_unavailable",
        "allowed = 5 + min(rollout.most_unavailable",
    ),
    Mutation(
        "no drain",
        (1,),
        "_rollout/steps.py",
        "Step(Phase.DRAINING, _drain(change, gateways))",
        "Step(Phase.DRAINING, [])",
    ),
    Mutation(
        "a drain that does not wait for requests",
        (1,),
        "_reconciler/compare.py",
        "old=old, drain_timeout=drain_timeout)",
        "old=old, drain_timeout=0)",
    ),
    Mutation(
        "the last replica that serves is not protected",
        (1,),
        "_reconciler/budgets.py",
        "if is_alone and len(planned) > 1 and not situation.settings.allow_downtime:",
        "if False:",
    ),
    Mutation(
        "no surge",
        (1,),
        "_reconciler/budgets.py",
        "int(is_alone) if stated is None",
        "0 if stated is None",
    ),
    Mutation(
        "the old replica leaves before the new one serves",
        (1, 4),
        "_reconciler/waits.py",
        "if change.new is None and change.old:",
        "if False:",
    ),
    Mutation(
        "no gate",
        (2,),
        "_reconciler/gating.py",
        "        if gate is None:\n",
        "        if True:\n",
    ),
    Mutation(
        "a gate that does not compare speed by default",
        (2,),
        "_reconciler/gating.py",
        "slowdown = _USUAL_SLOWDOWN",
        "slowdown = None",
    ),
    Mutation(
        "no router for the gate of a prefill replica",
        (2,),
        "_reconciler/gating.py",
        "side_gates.routing_for(situation, planned) if planned else None",
        "None",
    ),
    Mutation(
        "no gate for a replica that moves",
        (2,),
        "_reconciler/gating.py",
        "if change.arrives and change.role in _GATED_ROLES:",
        "if change.arrives and change.old and change.role in _GATED_ROLES:",
    ),
    Mutation(
        "a rollback that revives a secret",
        (3,),
        "_state/situation.py",
        "name: versions.at_version(service, self.pins[name].version)",
        "name: versions.at_version(service, self.pins[name].version).changed(\n"
        "secret_env={key: value.rpartition('-')[0] + '-1' for key, value in service.secret_env.items()})",
    ),
    Mutation(
        "old generations, with their secrets, are kept",
        (3,),
        "_rollout/steps.py",
        "if has_older and not keeps_the_old else []",
        "if False else []",
    ),
    Mutation(
        "a failed change of secrets is not told",
        (3,),
        "_rollout/change.py",
        "return self.new.changes_secrets if self.new else",
        "return False if self.new else",
    ),
    Mutation(
        "a machine that never goes back",
        (4,),
        "_rollout/failures.py",
        "back = steps.go_back(change, change.fallback, gateways) if change.fallback else []",
        "back = []",
    ),
    Mutation(
        "a replaced container is not started again",
        (4,),
        "_rollout/failures.py",
        "restore = steps.restore(change, change.new.generation) if change.restores else []",
        "restore = []",
    ),
    Mutation(
        "a pin that ends too soon",
        (5,),
        "_state/pins.py",
        'if last is None or not last["back_to"]:',
        "if True:",
    ),
    Mutation(
        "a rollback that returns to the bad version",
        (5,),
        "_state/pins.py",
        'found = [own for own in earlier if ids[own["id"]] not in (present_id, *rejected)]',
        'found = [own for own in verified if ids[own["id"]] != present_id]',
    ),
    Mutation(
        "each host resolves the tag by itself",
        (5,),
        "_state/builds.py",
        "builds.get(member.service.image))",
        "tagged_build(member))",
    ),
    Mutation(
        "a replica in maintenance is not stopped",
        (5,),
        "_reconciler/wanted.py",
        "if observed and situation.may_take_down(observed):",
        "if False:",
    ),
    Mutation(
        "every deploy restarts every replica",
        (5, 6),
        "_reconciler/compare.py",
        "if stands and (observed.awaits_verification or not observed.is_unproven):",
        "if stands and observed.awaits_verification:",
    ),
    Mutation(
        "one failure stops every service",
        (7,),
        "_rollout/failures.py",
        "is_stopped = record.task.service in state.stopped",
        "is_stopped = bool(state.stopped)",
    ),
)


def _simulate(tree, *arguments):
    command = [sys.executable, "-m", "tests.simulation", *arguments, "--brief"]
    return subprocess.run(command, cwd=tree, capture_output=True, text=True, check=False)


def _verdict(mutation, tree):
    """Whether the mutation was caught, and how."""
    path = tree / "plugins/plugin_utils" / mutation.path
    source = path.read_text(encoding="utf-8")
    if source.count(mutation.right) != 1:
        return False, f"its text is {source.count(mutation.right)} times in {mutation.path}, and must be there once"
    path.write_text(source.replace(mutation.right, mutation.wrong), encoding="utf-8")
    played = _simulate(tree, _SEEDS, "--until", ",".join(map(str, mutation.rules)))
    path.write_text(source, encoding="utf-8")
    last = "".join(played.stdout.splitlines()[-1:])
    found = re.match(r"(\d+): BROKEN: rule (\d)", last)
    if not found or int(found[2]) not in mutation.rules:
        return False, f"no sequence breaks the rule that it should {played.stderr[-500:]}"
    if _simulate(tree, found[1]).returncode:
        return False, f"sequence {found[1]} also fails without it"
    return True, last


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="try only the mutations whose names match this")
    pattern = parser.parse_args().pattern
    results = []
    with tempfile.TemporaryDirectory() as directory:
        tree = Path(directory)
        for name in _COPIED:
            shutil.copytree(ROOT / name, tree / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
        for mutation in (mutation for mutation in MUTATIONS if re.search(pattern, mutation.name)):
            is_caught, detail = _verdict(mutation, tree)
            print(f"{'caught' if is_caught else 'NOT CAUGHT'}: {mutation.name}\n    {detail}", flush=True)
            results.append(is_caught)
    print(f"{sum(results)} of {len(results)} mutations were caught")
    return not (results and all(results))


if __name__ == "__main__":
    sys.exit(main())
