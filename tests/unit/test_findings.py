import re
from importlib import import_module
from pathlib import Path

import pytest

from ..planning import ROOT
from .source_codes import levels_by_code

MODULES = [import_module(f".{path.stem}", __package__) for path in sorted(Path(__file__).parent.glob("*_cases.py"))]
CASES = [(code, *runs) for module in MODULES for code, runs in module.CASES.items()]
PAGES = "".join(page.read_text() for page in ROOT.glob("docs/findings/*.md"))
DOCUMENTED = dict(re.findall(r"^\| `(\w+\.\w+)` \| (error|warning|either) \| .+ \| .+ \|$", PAGES, re.M))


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
