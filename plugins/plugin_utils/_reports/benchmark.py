"""The results of benchmark.yml: as a table, as a file, and beside earlier and published figures."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from ...module_utils._findings import Findings
from ...module_utils._load.messages import Figures, MeasuredVersion, Target
from .._inventory.settings import Settings
from .._inventory.workload import MOST_STREAMS, Workload
from .._printing import columns, report_of
from .._words import counted, listed

FORMAT = 1
_PERCENT_WITHIN_TARGET = 95
_SIZES = ("input_tokens", "output_tokens")
_FOR_TEXT = ("REQUESTS/S", "TOKENS/S", "TTFT P50", "TTFT P99", "TPOT P50", "TPOT P99")
# An embedding or a reranking has no tokens. The time to its first token is that of the whole request.
_FOR_POOLING = ("REQUESTS/S", None, "LATENCY P50", "LATENCY P99", None, None)


class Capacity(TypedDict):
    """What one replica carries. The concurrency is 0 if even one stream misses the target."""

    concurrency: int
    requests_per_second: float
    replicas_needed: int | None


class Measured(TypedDict):
    """What stood behind a service's figures."""

    replicas: int
    devices: int
    version: MeasuredVersion | None


class Earlier(NamedTuple):
    """The file of ascend_benchmark_compare."""

    path: str
    workload: Mapping[str, Any]
    # All by service, and the rows then by concurrency.
    rows: Mapping[str, Mapping[int, Figures]]
    measured: Mapping[str, Measured]
    capacity: Mapping[str, float]


def meets_target(row: Figures) -> bool:
    return 100 * row.get("within_target", 0) >= _PERCENT_WITHIN_TARGET * row["requests"]


@dataclass(frozen=True)
class BenchmarkResult:
    service: str
    generates: bool
    workload: Workload
    rows: Sequence[Figures]
    measured: Measured
    target: Target | None
    capacity: Capacity | None
    # Whether the operator's requests were too few for each to be sent only once.
    repeats_requests: bool
    earlier_file: Earlier | None
    # By concurrency.
    published: Mapping[int, str]

    @property
    def earlier(self) -> Mapping[int, Figures]:
        return self.earlier_file.rows.get(self.service, {}) if self.earlier_file else {}

    @property
    def heading(self) -> str:
        load = f"{self.workload.input_tokens} tokens in"
        load += f" and {self.workload.output_tokens} out" if self.generates else ""
        replicas = counted(self.measured["replicas"], "replica")
        return f"{self.service}, with {'your requests' if self.workload.requests_file else load}, on {replicas}"

    def table(self) -> list[list[str]]:
        """With its header. A change stands beside each figure that the earlier file has too."""
        names = _FOR_TEXT if self.generates else _FOR_POOLING
        header = ["STREAMS", "REQUESTS", "FAILED", *filter(None, names)]
        cells = [[*header, *(["IN TARGET"] if self.target else []), *(["PUBLISHED"] if self.published else [])]]
        for row in self.rows:
            streams = row["concurrency"]
            earlier = _numbers(self.earlier[streams]) if streams in self.earlier else [0] * len(names)
            figures = [_with_change(new, old) for name, new, old in zip(names, _numbers(row), earlier) if name]
            figures += [_share_within_target(row)] if self.target else []
            figures += [self.published.get(streams, "")] if self.published else []
            cells.append([str(streams), str(row["requests"]), str(row["failed"]), *figures])
        return cells

    def notes(self) -> Iterator[str]:
        """The sentences below the table."""
        if self.capacity and self.capacity["concurrency"]:
            streams, needed = self.capacity["concurrency"], self.capacity["replicas_needed"]
            before = self.earlier_file.capacity.get(self.service, 0) if self.earlier_file else 0
            carried = f"{'at least ' if streams == MOST_STREAMS else ''}{counted(streams, 'stream')}"
            carried += f" and {_with_change(self.capacity['requests_per_second'], before)} requests a second"
            yield f"One replica carries {carried}, with {_PERCENT_WITHIN_TARGET}% of requests within {self._limits()}."
            if needed:
                yield f"{self.workload.rate:g} requests a second need {counted(needed, 'replica')}, with none to spare."
        if self.repeats_requests:
            yield "Some of your requests were sent more than once, so a prefix cache makes these figures too good."
        if self.earlier_file and (then := self.earlier_file.measured.get(self.service)):
            changes = list(_version_changes(then["version"], self.measured["version"]))
            yield f"Since {self.earlier_file.path}: {'; '.join(changes) or 'the version is the same'}."

    def report_doubts(self, findings: Findings) -> None:
        if self.capacity and not self.capacity["concurrency"]:
            row = self.rows[0]
            times = f"TTFT {row['ttft_ms']['p95']:g} ms"
            if self.generates:
                times += f" and TPOT {row['tpot_ms']['p95']:g} ms"
            message = f"even one stream misses the target of {self._limits()}: its P95 is {times}"
            fix = "more replicas do not help; loosen the target, or make a replica faster, as with a larger tp"
            findings.warning("benchmark.target", message, fix)
        if self.earlier_file and (differences := list(self._differences_from(self.earlier_file))):
            message = f"the comparison is not of like with like, since {self.earlier_file.path} {listed(differences)}"
            findings.warning("benchmark.compare", message, "use the same load and replicas; ascend_only can name one")

    def _limits(self) -> str:
        limits = {"ttft_ms": "TTFT", "tpot_ms": "TPOT"} if self.generates else {"ttft_ms": "a latency of"}
        target: Mapping[str, Any] = self.target or {}
        return listed(f"{name} {target[key]:g} ms" for key, name in limits.items() if key in target)

    def _differences_from(self, earlier: Earlier) -> Iterator[str]:
        then, now, workload = earlier.measured.get(self.service), self.measured, asdict(self.workload)
        if self.service not in earlier.rows:
            yield "has no figures of this service"
            return
        if then is None:
            yield "does not say how many replicas it measured"
        elif then["replicas"] != now["replicas"]:
            yield f"measured {counted(then['replicas'], 'replica')} where this run has {now['replicas']}"
        elif then["devices"] != now["devices"]:
            yield f"measured {counted(then['devices'], 'device')} where this run has {now['devices']}"
        for key in (*_SIZES, "requests_file", "target"):
            before = earlier.workload.get(key, workload[key] if key in _SIZES else None)
            if before != workload[key]:
                yield f"had {key} {before or 'left out'} where this run has {workload[key] or 'none'}"


def _numbers(row: Figures) -> list[float]:
    times = (row["ttft_ms"]["p50"], row["ttft_ms"]["p99"], row["tpot_ms"]["p50"], row["tpot_ms"]["p99"])
    return list(map(float, (row["requests_per_second"], row["output_tokens_per_second"], *times)))


def _with_change(new: float, old: float) -> str:
    return f"{new:g} ({new / old - 1:+.0%})" if old else f"{new:g}"


def _share_within_target(row: Figures) -> str:
    """Rounded down, so that a row that misses never shows 95%."""
    return f"{100 * row.get('within_target', 0) // row['requests']}%"


def _version_changes(then: MeasuredVersion | None, now: MeasuredVersion | None) -> Iterator[str]:
    if not then or not now:
        return
    if then["image"] != now["image"]:
        yield f"image {then['image']} -> {now['image']}"
    elif then["image_id"] != now["image_id"]:
        yield f"the image {now['image']} is another build"
    if then["parallel"] != now["parallel"]:
        yield f"parallel {json.dumps(then['parallel'])} -> {json.dumps(now['parallel'])}"
    names = sorted({*then["settings"], *now["settings"]})
    if changed := [name for name in names if then["settings"].get(name) != now["settings"].get(name)]:
        yield f"{listed(changed)} changed"


def read_earlier(settings: Settings, findings: Findings) -> Earlier | None:
    path = settings.benchmark_compare
    if not path:
        return None
    try:
        whole = json.loads(Path(path).expanduser().read_bytes())
        if whole["format"] != FORMAT:
            raise ValueError(f"it has format {whole['format']}")
        rows = {
            name: {int(row["concurrency"]): row for row in own if _numbers(row)}
            for name, own in whole["services"].items()
        }
        measured = {name: _read_measured(entry) for name, entry in whole.get("measured", {}).items()}
        capacity = {name: float(entry["requests_per_second"]) for name, entry in whole.get("capacity", {}).items()}
        return Earlier(path, dict(whole.get("workload", {})), rows, measured, capacity)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        message = f"ascend_benchmark_compare is no benchmark file that can be read: {type(error).__name__}: {error}"
        findings.refuse("benchmark.compare", message, "name a file that ascend_benchmark_file has written")
        return None


def _read_measured(entry: Mapping[str, Any]) -> Measured:
    """Raises now, and not after the measurement, if a key is missing."""
    given = entry["version"]
    version = given and MeasuredVersion(
        image=given["image"], image_id=given["image_id"], parallel=given["parallel"], settings=dict(given["settings"])
    )
    return {"replicas": int(entry["replicas"]), "devices": int(entry["devices"]), "version": version}


def published_figures(given: Mapping[str, Any], workload: Workload) -> dict[int, str]:
    """What a recipe's source has published for this workload, by concurrency."""
    is_alike = not workload.requests_file and all(given.get(key) == getattr(workload, key) for key in _SIZES)
    if "concurrency" not in given or not is_alike:
        return {}
    forms = {"output_tokens_per_second": "{:g} tokens/s", "tpot_ms": "TPOT {:g}"}
    return {
        int(given["concurrency"]): ", ".join(form.format(given[key]) for key, form in forms.items() if key in given)
    }


def progress(service: str, row: Figures, position: str) -> str:
    if row["output_tokens_per_second"]:
        figures = f"{row['output_tokens_per_second']:g} tokens/s, TPOT {row['tpot_ms']['p50']:g} ms"
    else:
        figures = f"{row['requests_per_second']:g} requests/s"
    figures += f", {_share_within_target(row)} within the target" if "within_target" in row else ""
    return f"{service} with {counted(row['concurrency'], 'stream')}: {figures}; {position}"


def render(results: Sequence[BenchmarkResult], findings: Findings) -> str:
    parts = []
    for result in results:
        notes = [f"  {note}" for note in result.notes()]
        parts.append([f"{result.heading}; times in ms:", *columns(result.table(), indent=2), *notes])
    return report_of(parts, findings, counted(len(results), "service"))


def as_file(results: Sequence[BenchmarkResult], workload: Workload) -> str:
    unused = ("show_text", "concurrency" if workload.target else "")
    whole = {
        "format": FORMAT,
        "workload": {key: value for key, value in asdict(workload).items() if value is not None and key not in unused},
        "services": {result.service: result.rows for result in results},
        "measured": {result.service: result.measured for result in results},
        "capacity": {result.service: result.capacity for result in results if result.capacity},
    }
    return json.dumps(whole, indent=1) + "\n"
