import re

import pytest

from ..planning import ROOT
from . import host_cases, inventory_cases, rank_table_cases
from .source_codes import levels_by_code

CASES = [
    (code, *runs) for cases in (inventory_cases, host_cases, rank_table_cases) for code, runs in cases.CASES.items()
]
DOCUMENTED = dict(
    re.findall(
        r"^\| `(\w+\.\w+)` \| (error|warning|either) \| .+ \| .+ \|$", (ROOT / "docs/findings.md").read_text(), re.M
    )
)


def test_the_manual_the_source_and_the_cases_have_the_same_codes():
    in_source = levels_by_code()
    assert set(DOCUMENTED) == set(in_source) == {code for code, *_ in CASES}
    assert [
        code for code, levels in in_source.items() if DOCUMENTED[code] != "either" and levels - {DOCUMENTED[code]}
    ] == []


@pytest.mark.parametrize(("code", "bad", "good"), CASES, ids=[code for code, *_ in CASES])
def test_each_code_is_raised_by_its_cause_and_only_then(code, bad, good):
    raised = [finding for finding in bad().findings if finding["code"] == code]
    assert raised and all(DOCUMENTED[code] in (finding["level"], "either") for finding in raised)
    assert [finding for finding in good().findings if finding["code"] == code or finding["level"] == "error"] == []
