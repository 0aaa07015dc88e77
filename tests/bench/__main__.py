"""python -m tests.bench [NAME...] prints each ratio, and fails if one misses its must."""

import argparse
import os
import platform
import sys
import time
from functools import partial
from importlib.metadata import version

from . import deploys, endpoint, large_fleets, placement, plans, playbooks, recipes, starts

ON_THE_CONTROLLER = {
    "plan-1000": lambda: plans.measure(1000, rounds=3, most_gigabytes=1),
    "plan-10000": lambda: plans.measure(10_000, rounds=1),
    "plan-recipes": recipes.measure,
    "place-1000": placement.against_written_places,
    "place-10000": placement.on_more_hosts,
    "endpoint": endpoint.against_routers,
    "endpoint-tokens": endpoint.token_cost,
    "endpoint-bodies": endpoint.waits_behind_bodies,
    "endpoint-litellm": endpoint.against_litellm,
    "affinity": endpoint.prefix_hits,
    "one-update": large_fleets.one_update,
    "one-step": large_fleets.one_step,
    **{name: partial(large_fleets.against_a_ping, name) for name in large_fleets.READING},
    "read-ahead": starts.out_of_rotation,
    "playbooks": playbooks.measure,
}
IN_THE_LAB = {"first-deploy": deploys.Bench.first_deploy, "no-change": deploys.Bench.no_change}
NAMES = [*ON_THE_CONTROLLER, *IN_THE_LAB]


def _rows(names):
    """The lab comes last, so that its nodes take no time from the others."""
    for name in (name for name in ON_THE_CONTROLLER if name in names):
        yield from _timed(name, ON_THE_CONTROLLER[name])
    if not IN_THE_LAB.keys().isdisjoint(names):
        with deploys.running_bench() as bench:
            for name in (name for name in IN_THE_LAB if name in names):
                yield from _timed(name, partial(IN_THE_LAB[name], bench))


def _timed(name, measure):
    began = time.monotonic()
    yield from measure()
    print(f"    {name} took {time.monotonic() - began:.0f} s", flush=True)


def _machine():
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{os.cpu_count()} {platform.machine()} cores, {memory:.0f} GiB, load {os.getloadavg()[0]:.1f};"
        f" ansible-core {version('ansible-core')} on Python {platform.python_version()}"
    )


def main(argv):
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; all but playbooks by default")
    names = parser.parse_args(argv).names or [name for name in NAMES if name != "playbooks"]
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"there is no {unknown[0]}; choose from {', '.join(NAMES)}")
    print(_machine(), flush=True)
    holds = True
    for row in _rows(names):
        print(row, flush=True)
        holds &= row.meets(row.must)
    return int(not holds)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
