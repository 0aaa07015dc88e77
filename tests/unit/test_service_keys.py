from dataclasses import fields

import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.fields import section
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.service import Gate, Service
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.service_keys import (
    ENGINE_KEY,
    KEYS,
    VERSION_FIELDS,
    mapping_or_switch,
)

from tools.schemas import tables

from ..planning import plan, vllm


def test_the_fields_of_a_version():
    assert sorted(VERSION_FIELDS) == sorted(
        [
            *("engine", "version", "image", "model", "task", "nodes", "parallel", "is_auto", "executor", "options"),
            *("engine_keys", "env", "setup", "revision", "container", "kv_pool", "connector", "router_args"),
        ]
    )


def test_every_field_of_a_service_comes_from_a_key_or_is_derived():
    declared = {field for name, key in KEYS.items() for field in ((name,) if key.fields is None else key.fields)}
    derived = {"name", "port_base", "role", "defaults", "is_pasted", "unfilled", "adjustments"}
    assert {field.name for field in fields(Service)} == {*declared, *ENGINE_KEY.fields, *derived}


def test_every_mapping_with_fixed_keys_has_a_table_in_the_schemas():
    mappings = {name for name, key in KEYS.items() if key.parser in (section, mapping_or_switch)}
    assert mappings - {path.partition(".")[0] for path in tables()} == {
        "env",
        "secret_env",
        "loras",
        "prefill",
        "decode",
    }


def rollout_of(**keys):
    planned = plan({"s": vllm(rollout=keys)}, 2)
    assert planned.errors == []
    return planned.decision.plan.inventory.services["s"].rollout


@pytest.mark.parametrize(
    ("given", "gate"),
    [
        (None, Gate(None, ())),
        (True, Gate(20, ())),
        ({}, Gate(20, ())),
        ({"max_slowdown": "5%", "checks": {"prompt": "a"}}, Gate(5, ({"prompt": "a", "expect": None},))),
        ("no", None),
    ],
)
def test_the_forms_of_a_gate(given, gate):
    assert rollout_of(gate=given).gate == gate


def test_no_surge_differs_from_a_surge_that_is_left_out():
    assert [rollout_of(max_surge=given).max_surge for given in (None, 0, "2")] == [None, 0, 2]


def test_downtime_is_allowed_only_when_asked_for():
    plans = (plan({"s": vllm()}, 1), plan({"s": vllm()}, 1, ascend_allow_downtime="true"))
    assert [planned.decision.plan.inventory.settings.allow_downtime for planned in plans] == [False, True]
