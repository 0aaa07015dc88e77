"""No seeded sequence of operations and faults breaks a rule. SIMULATED_SEQUENCES says how many are played."""

import ast
import os
from pathlib import Path

import pytest

from .sequence import play, shortest_story

SEQUENCES = int(os.environ.get("SIMULATED_SEQUENCES", 150))
_SEQUENCES_PER_TEST = 10
# Beyond the usual sequences, each of these is the first to show a kind of fault.
_REVEALING = (267, 282, 320, 375, 403, 415, 424, 603, 605, 612, 643, 647, 708, 726, 761, 766, 803, 844, 922, 953)
# The referee's files, and the only modules of the tests that they may import.
_REFEREE = {"after_call", "after_run", "budget", "inventory", "referee", "rules", "versions", "view", "watch"}


@pytest.mark.parametrize("first", range(0, SEQUENCES, _SEQUENCES_PER_TEST))
def test_no_rule_is_broken(first):
    for seed in range(first, min(first + _SEQUENCES_PER_TEST, SEQUENCES)):
        rule = play(seed).broken_rule
        if rule is not None:
            pytest.fail(shortest_story(seed, rule), pytrace=False)


@pytest.mark.parametrize("seed", _REVEALING)
def test_a_later_sequence_that_has_shown_a_fault(seed):
    assert play(seed).broken_rule is None


def test_a_seed_always_gives_the_same_story():
    assert play(1) == play(1) != play(2)


@pytest.mark.parametrize("name", sorted(_REFEREE))
def test_the_referee_imports_nothing_of_the_product(name):
    tree = ast.parse(Path(__file__).with_name(f"{name}.py").read_text(encoding="utf-8"))
    for node in (node for node in ast.walk(tree) if isinstance(node, (ast.Import, ast.ImportFrom))):
        assert "ansible" not in ast.unparse(node)
        if getattr(node, "level", 0):
            assert node.level == 1
            assert ({node.module} if node.module else {alias.name for alias in node.names}) <= _REFEREE
