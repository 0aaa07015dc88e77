"""A change is the same after any number of trips through the run's file, whether or not it was read in between."""

import copy
import pickle
from dataclasses import FrozenInstanceError, replace

import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._rollout.change import Change, Generation, Kind

FALLBACK = Generation({"npu-1": {"generation": "abc"}}, {"is_new": True}, None)
CHANGE = Change("s", ("s-npu-1-0", ("npu-1",)), Kind.UPDATE, fallback=FALLBACK)


def stored(value):
    return pickle.loads(pickle.dumps(value))


def test_a_change_stays_packed_until_it_is_read():
    unread = stored(stored(CHANGE))
    assert unread.name == "s-npu-1-0" and "fallback" not in vars(unread)
    assert unread.fallback.id == "abc" and unread.old is None
    assert stored(unread) == stored(stored(CHANGE)) == copy.deepcopy(stored(CHANGE)) == CHANGE


def test_a_packed_change_behaves_as_a_frozen_dataclass():
    assert replace(stored(CHANGE), reason="new").fallback == FALLBACK
    with pytest.raises(FrozenInstanceError):
        stored(CHANGE).fallback = None
