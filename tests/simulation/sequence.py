"""Plays one seeded sequence of steps, and finds the shortest story of one that breaks a rule.

Each step draws from a generator of its own, so the others stay much the same when one is left out.
"""

import traceback
from random import Random
from typing import NamedTuple, Optional

from .fleets import draw_inventory
from .rules import RULES, RuleBroken
from .steps import Steps

STEPS = range(8)
# It stands for a rule where the product or the simulated fleet raises an exception.
CRASH = 0


class Played(NamedTuple):
    broken_rule: Optional[int]
    story: list


def play(seed, steps=STEPS, is_verbose=False):
    chance = Random(seed)
    scene = Steps(draw_inventory(chance), chance, is_verbose)
    try:
        scene.begin()
        for step in steps:
            scene.chance = Random(f"{seed} {step}")
            scene.take_a_step()
        scene.chance = Random(f"{seed} end")
        scene.settle()
    except RuleBroken as broken:
        return Played(broken.rule, [*scene.story, f"BROKEN: {broken}"])
    except Exception:
        return Played(CRASH, [*scene.story, f"CRASHED: {traceback.format_exc(limit=-4).strip()}"])
    return Played(None, scene.story)


def shortest_story(seed, rule):
    """Leaves out each step without which the same rule is still broken."""
    steps = list(STEPS)
    for step in reversed(STEPS):
        fewer = [other for other in steps if other != step]
        if play(seed, fewer).broken_rule == rule:
            steps = fewer
    reminder = [f"Rule {rule}: {RULES[rule]}."] if rule in RULES else []
    command = f".venv/bin/python -m tests.simulation {seed} --steps {','.join(map(str, steps)) or 'none'}"
    return "\n".join([*play(seed, steps).story, *reminder, f"To see every call: {command}"])
