"""Plays sequences, and tells the shortest story of each one that breaks a rule."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "playbooks/collections"))

from .sequence import Sequence, shortest_steps, story_of


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("seeds", help="a seed, or a range such as 0-999")
    parser.add_argument("--steps", help="play only these steps, such as 0,3")
    parser.add_argument("--verbose", action="store_true", help="show every call, and all that the playbooks print")
    parser.add_argument("--brief", action="store_true", help="show only the last line of each story")
    parser.add_argument("--first", action="store_true", help="stop at the first sequence that breaks a rule")
    arguments = parser.parse_args()
    first, _, last = arguments.seeds.partition("-")
    if arguments.steps:
        steps = [int(step) for step in arguments.steps.split(",") if step != "none"]
        print(story_of(int(first), steps, arguments.verbose))
        return 0
    broken = 0
    for seed in range(int(first), int(last or first) + 1):
        sequence = Sequence(seed)
        rule = sequence.play()
        if rule is None:
            continue
        broken += 1
        if arguments.brief:
            print(f"{seed}: {sequence.story[-1].strip().splitlines()[-1]}", flush=True)
        else:
            print(f"Seed {seed}\n{story_of(seed, shortest_steps(seed, rule), arguments.verbose)}\n", flush=True)
        if arguments.first:
            break
    return 1 if broken else 0


sys.exit(main())
