"""For each finding of evaluate.yml and of a benchmark's target: a run that raises it, and one like it that does not."""

from ..planning import plan, vllm
from .answering import play, replica


def evaluated(faults="", **asked):
    with replica(faults=faults) as member:
        return play("evaluate", member, ascend_evaluate={"samples": 1, "checks": "json_schema", **asked})


def with_target(**more):
    return plan({"s": vllm()}, 1, ascend_benchmark={"target": {"tpot_ms": 50}, **more})


CASES = {
    "benchmark.target": (lambda: with_target(concurrency=8), with_target),
    "evaluate.failed": (lambda: play("evaluate", None), evaluated),
    "evaluate.errors": (lambda: evaluated("broken_json=1"), evaluated),
    "evaluate.wrong": (lambda: evaluated("wrong=1"), evaluated),
    "requests_file.invalid": (lambda: evaluated(requests_file=__file__), evaluated),
}
