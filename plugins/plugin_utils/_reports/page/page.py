"""Says which jobs have an HTML page. The code that makes one is imported only then, since Ansible compiles it anew."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from ....module_utils._findings import Finding
from ..._state.calls import NoAnswer
from ..._state.situation import Situation
from ..console import Remarks
from ..health import CheckedHost

_SUBTITLES = {
    "plan": "What the inventory describes. No host was asked.",
    "preflight": "What runs, and what a deploy would do.",
    "deploy": "What ran when the deploy began, and what it set out to do.",
    "benchmark": "How fast the services answer under load.",
    "status": "What runs, and whether it answers.",
}


def page_of(job: str, situation: Situation, remarks: Remarks) -> str | None:
    """Returns the page's HTML, or None for a job that has no page."""
    if job not in _SUBTITLES:
        return None
    from .render import render

    return render(job, _SUBTITLES[job], situation, remarks)


def rack_page(checked: Sequence[CheckedHost], silent: Mapping[str, NoAnswer], findings: Iterable[Finding]) -> str:
    """The page of health.yml, which shows the state of each device in place of what runs on it."""
    from .render import render_rack

    return render_rack(checked, silent, findings)
