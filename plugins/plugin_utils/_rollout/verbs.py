"""What each order means to the record of its task, and how it is shown to people."""

from __future__ import annotations

from typing import NamedTuple

from ...module_utils._orders import Order

RUN_AGAIN = "mend that, and run the playbook again"


class Verb(NamedTuple):
    # In Ansible's output.
    label: str
    # The finding when it fails. The message is given the task's name, the host, and why.
    message: str
    code: str = "replica.failed"
    fix: str = RUN_AGAIN
    # What is shown while it is under way, if it may take several calls. Then a call that is lost may be made again.
    progress: str | None = None
    # Whether the old replica is gone once this is done.
    ends_the_old: bool = False
    # Whether the detail of its result is an answer to show.
    tells: bool = False
    # Whether the task goes on as if nothing had happened when it fails.
    may_fail: bool = False
    # Whether it is given once more when it fails, because giving up leaves clients without a replica.
    gets_a_second_try: bool = False
    in_check_mode: bool = True


_NOT_READY = Verb(
    label="start",
    message="{name} did not become ready{again}: {why}",
    fix=f"logs.yml saves the logs of all its members; {RUN_AGAIN}",
)
_STOP = Verb("stop", "cannot stop {name}: {why}", ends_the_old=True)
_AT_GATEWAY = Verb("", "the gateway cannot be changed at the gateway host {host}: {why}", "gateway.failed")
_TIDY = Verb("tidy up", "cannot tidy up after {name}: {why}")

_VERBS = {
    "stage": Verb("stage", "cannot write the files of {name}: {why}"),
    "adapt": Verb("adapt", "cannot change the adapters of {name}: {why}", progress="loading adapters"),
    "read ahead": Verb(
        label="read ahead",
        message="cannot read the weights of {name}: {why}",
        progress="reading its weights",
        in_check_mode=False,
    ),
    "drain": Verb("drain", "cannot drain {name}: {why}", progress="draining", in_check_mode=False),
    "resume": Verb("resume", "cannot put {name} back into its routers: {why}", in_check_mode=False),
    "stop": _STOP,
    "discard": _STOP,
    "remove": Verb("remove", "cannot remove {name}: {why}", ends_the_old=True),
    "start": _NOT_READY._replace(ends_the_old=True),
    "verify": _NOT_READY._replace(label="wait for", progress="loading", tells=True, in_check_mode=False),
    "abandon": Verb("abandon", "cannot stop {name}: {why}", gets_a_second_try=True),
    "tidy": _TIDY._replace(in_check_mode=False),
    "forget secrets": Verb("clean up", "cannot delete the old secrets of {name}: {why}"),
    "measure": Verb("measure", "", progress="being measured", may_fail=True, in_check_mode=False),
    "judge": Verb(
        label="judge",
        message="the gate stops {name}: {why}",
        code="gate.failed",
        fix="mend the update; if it is right, loosen rollout.gate",
        progress="at the gate",
        in_check_mode=False,
    ),
    "stop replaced": _STOP,
    "start replaced": _NOT_READY,
    "await replaced": _NOT_READY._replace(label="wait for", progress="loading", in_check_mode=False),
    "forget replaced": _TIDY._replace(in_check_mode=False),
    "refresh": Verb("refresh", "cannot write our files on {host}: {why}", "state.damaged"),
    "configure": _AT_GATEWAY._replace(label="configure"),
    "retire": _AT_GATEWAY._replace(label="retire"),
    "admit": Verb(
        label="admit",
        message="{name} cannot be put into rotation at the gateway host {host}: {why}",
        code="gateway.failed",
        gets_a_second_try=True,
    ),
    "take out": Verb(
        label="drain",
        message="{name} cannot be drained at the gateway host {host}: {why}",
        code="gateway.failed",
        progress="draining",
    ),
    "take out if dead": _AT_GATEWAY._replace(label="prune", tells=True),
}


def verb_of(order: Order) -> Verb:
    return _VERBS[order["action"]]
