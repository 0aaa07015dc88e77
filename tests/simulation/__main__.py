"""Plays sequences, and tells the shortest story of each one that breaks a rule."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "playbooks/collections"))

from .sequence import play, shortest_story


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("seeds", help="a seed, or a range such as 0-999")
    parser.add_argument("--steps", help="play only these steps of one seed, such as 0,3, and show every call")
    parser.add_argument("--brief", action="store_true", help="show only the last line of each story")
    parser.add_argument(
        "--until", default="", help="stop at the first sequence that breaks one of these rules, such as 1,4"
    )
    arguments = parser.parse_args()
    first, _, last = arguments.seeds.partition("-")
    if arguments.steps:
        steps = [int(step) for step in arguments.steps.split(",") if step != "none"]
        played = play(int(first), steps, is_verbose=True)
        print("\n".join(played.story))
        return played.broken_rule is not None
    has_failed = False
    for seed in range(int(first), int(last or first) + 1):
        rule, story = play(seed)
        if rule is None:
            continue
        has_failed = True
        text = story[-1].splitlines()[-1] if arguments.brief else f"\n{shortest_story(seed, rule)}\n"
        print(f"{seed}: {text}", flush=True)
        if str(rule) in arguments.until.split(","):
            break
    return has_failed


sys.exit(main())
