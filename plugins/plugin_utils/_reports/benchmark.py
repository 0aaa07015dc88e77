"""The results of benchmark.yml: as a table, as a file, and beside earlier and published figures."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ...module_utils._findings import Findings
from ...module_utils._load.messages import Figures
from .._inventory.settings import Settings
from .._inventory.workload import Workload
from .._printing import columns, report_of
from .._state.situation import Situation
from .._words import counted

FORMAT = 1
_HEADER = ("STREAMS", "REQUESTS", "FAILED", "REQUESTS/S", "TOKENS/S", "TTFT P50", "TTFT P99", "TPOT P50", "TPOT P99")
_SIZES = ("input_tokens", "output_tokens")


class Result(NamedTuple):
    service: str
    rows: Sequence[Figures]
    # Both by concurrency.
    earlier: Mapping[int, Figures]
    published: Mapping[int, str]

    def table(self) -> list[list[str]]:
        """With its header. A change stands beside each figure that the earlier file has too."""
        cells = [[*_HEADER, *(["PUBLISHED"] if self.published else [])]]
        for row in self.rows:
            streams = row["concurrency"]
            earlier = _numbers(self.earlier[streams]) if streams in self.earlier else [0] * 6
            figures = [
                f"{new:g} ({new / old - 1:+.0%})" if old else f"{new:g}" for new, old in zip(_numbers(row), earlier)
            ]
            published = [self.published.get(streams, "")] if self.published else []
            cells.append([str(streams), str(row["requests"]), str(row["failed"]), *figures, *published])
        return cells


def _numbers(row: Figures) -> list[float]:
    times = (row["ttft_ms"]["p50"], row["ttft_ms"]["p99"], row["tpot_ms"]["p50"], row["tpot_ms"]["p99"])
    return list(map(float, (row["requests_per_second"], row["output_tokens_per_second"], *times)))


def earlier_figures(settings: Settings, findings: Findings) -> dict[str, dict[int, Figures]]:
    """Of ascend_benchmark_compare, by service and concurrency."""
    path, workload = settings.benchmark_compare, vars(settings.benchmark)
    if not path:
        return {}
    try:
        whole = json.loads(Path(path).expanduser().read_bytes())
        if whole["format"] != FORMAT:
            raise ValueError(f"it has format {whole['format']}")
        found = {
            name: {row["concurrency"]: row for row in rows if _numbers(row)} for name, rows in whole["services"].items()
        }
        is_alike = all(whole.get("workload", {}).get(key, workload[key]) == workload[key] for key in _SIZES)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        message = f"ascend_benchmark_compare is no benchmark file that can be read: {error!r}"
        findings.refuse("benchmark.compare", message, "name a file that ascend_benchmark_file has written")
        return {}
    if not is_alike:
        message = f"{path} was measured with other numbers of tokens"
        findings.warning("benchmark.compare", message, "use the same input_tokens and output_tokens")
    return found


def results(situation: Situation, figures: Mapping[str, Sequence[Figures]]) -> list[Result]:
    earlier = earlier_figures(situation.settings, Findings())
    return [Result(name, rows, earlier.get(name, {}), _published(situation, name)) for name, rows in figures.items()]


def _published(situation: Situation, name: str) -> dict[int, str]:
    service, workload = situation.plan.inventory.services.get(name), vars(situation.settings.benchmark)
    given = service.recipe.variant.published if service and service.recipe else {}
    if "concurrency" not in given or any(given.get(key) != workload[key] for key in _SIZES):
        return {}
    forms = {"output_tokens_per_second": "{:g} tokens/s", "tpot_ms": "TPOT {:g}"}
    return {
        int(given["concurrency"]): ", ".join(form.format(given[key]) for key, form in forms.items() if key in given)
    }


def progress(service: str, row: Figures, left: int) -> str:
    figures = f"{row['output_tokens_per_second']:g} tokens/s, TPOT {row['tpot_ms']['p50']:g} ms"
    return f"{service} with {counted(row['concurrency'], 'stream')}: {figures}; {counted(left, 'row')} left"


def render(found: Sequence[Result], workload: Workload, findings: Findings) -> str:
    sizes = f"{workload.input_tokens} tokens in and {workload.output_tokens} out; times in ms"
    parts = [[f"{one.service}, with {sizes}:", *(f"  {line}" for line in columns(one.table()))] for one in found]
    return report_of(parts, findings, counted(len(found), "service"))


def as_file(figures: Mapping[str, Sequence[Figures]], workload: Mapping[str, object]) -> str:
    return json.dumps({"format": FORMAT, "workload": workload, "services": figures}, indent=1) + "\n"
