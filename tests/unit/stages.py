"""Takes a job's stages to their end without Ansible."""

import os
import pickle

from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.stage import End, StageContext
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.runs import new_lock


def context_of(read_inventory, hosts, check_mode=False, **more):
    """What is said is kept in `said`."""
    said = []
    context = StageContext(
        read_inventory, hosts, new_lock("me", os.getpid()), check_mode, "serve", 0, said.append, **more
    )
    context.said = said
    return context


def run_stages(stage, context, answer, until=End):
    """Makes the calls one after the other, and pickles each stage as a run does."""
    for _ in range(200):
        stage = pickle.loads(pickle.dumps(stage))
        if isinstance(stage, (End, until)):
            return stage
        stage = stage.advance([(call, answer(call)) for call in stage.calls], context)
    raise AssertionError("the stages do not end")
