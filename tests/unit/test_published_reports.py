"""Inventories from public reports and the vendors' source, each with its model-labelled answer."""

import json
import re

import pytest

from ..planning import PUBLISHED, plan

EVERY_CASE = {path.stem: json.loads(path.read_text()) for path in sorted(PUBLISHED.glob("*cases/*.json"))}
CASES = {name: case for name, case in EVERY_CASE.items() if "inventory" in case}
if "V01" in CASES:
    # It asks for a release newer than the rules, and names one that they have since learned.
    CASES["V01"] = json.loads(json.dumps(CASES["V01"]).replace("v0.30.0rc2", "v0.99.0"))
LEVELS_AT_LEAST = {"error": ("error",), "warning": ("error", "warning")}


def planned(inventory):
    settings = dict(inventory["ascend"]["vars"])
    return plan(settings.pop("ascend_services"), inventory["ascend"]["hosts"], **settings)


@pytest.mark.skipif(not CASES, reason="the cases are not here")
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_plan_gives_the_published_answer(case):
    result = planned(case["inventory"])
    if case["expect"] == "accepted":
        assert not result.errors and case.get("without") not in result.warnings, result.findings
    else:
        said = [f"{f['message']}; {f['fix']}" for f in result.findings if f["level"] in LEVELS_AT_LEAST[case["expect"]]]
        assert any(re.search(case["mentions"], text, re.IGNORECASE) for text in said), result.findings
