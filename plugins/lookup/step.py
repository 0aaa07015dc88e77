# Copyright (c) The npufleet.ascend maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
name: step
short_description: "Internal: tell the playbook's loop what comes next"
version_added: 0.1.0
author: The npufleet.ascend maintainers (!UNKNOWN)
description: This is a step of the collection's roles, not an interface. It may change in any release; use the roles.
options:
  _terms:
    description:
      - V(calls) for the calls that this host carries, or V(steps) for the numbers of the steps to take now.
      - V(is_done) for whether no calls are left, or V(has_one_carrier) for whether one host carries all of them.
      - V(is_at_turn) for whether the run waits for hosts to take their turn at Ansible's own tasks.
      - V(workers) or V(marked) for the hosts of the play that does the work, or of the one that ends the run.
      - V(first_host) for a host of the first play, or V(monitoring) for the files for Prometheus.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Show the calls that this host is about to make
  ansible.builtin.debug:
    msg: "{{ query('npufleet.ascend.step', 'calls') }}"
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._ansible import store


class LookupModule(LookupBase):
    def run(self, terms: Any, variables: Any = None, **kwargs: Any) -> list[Any]:
        step = store.STEP.get() or store.LoopState()
        if terms[0] == "calls":
            errands = (step.steps and store.ERRANDS.get(variables["inventory_hostname"])) or []
            return [{"number": number, "host": own.host, "label": own.label} for number, own in enumerate(errands)]
        if terms[0] == "monitoring":
            return [store.MONITORING.get() or {}]
        answers: dict[str, list[Any]] = {
            "steps": list(range(1, step.steps + 1)),
            "is_done": [not step.steps],
            "is_at_turn": [step.is_at_turn],
            "has_one_carrier": [len(step.hosts) <= 1],
            # A play must name some pattern, and this one matches no host.
            "workers": list(step.hosts) or ["!all"],
            "first_host": [store.RUN_HOST.get() or "!all"],
            "marked": store.MARKED.get() or ["!all"],
        }
        return answers[terms[0]]
