"""For each finding of benchmarks, gates, rollbacks and spares: a run that raises it, and one like it that does not."""

from types import SimpleNamespace

from ..planning import plan, vllm
from .hosts_in_memory import UNREACHABLE, Hosts
from .simulated_fleet import SimulatedFleet

S = {"s": vllm(gateway={})}
SPARED = {"s": vllm(gateway={}, spares="npu-3")}


def revised(services, revision="2", **keys):
    return {name: {**service, "revision": revision, **keys} for name, service in services.items()}


def serving(*versions, hosts=2, gateways=1):
    fleet = SimulatedFleet(hosts, gateways)
    for services in versions:
        assert fleet.play("deploy", services, ascend_prune=True).errors == []
    return fleet


def found(run):
    findings = run.findings if run.steps else [finding.as_data() for finding in run.decision.plan.findings]
    return SimpleNamespace(findings=findings)


def gated(is_rejected):
    fleet = serving(S)
    fleet.is_rejected = lambda spec: is_rejected
    return found(fleet.play("deploy", revised(S, rollout={"gate": True})))


def rolled_back(then=None, fingerprint="f", **settings):
    fleet = serving(S, revised(S))
    fleet.inspected["npu-1"]["weights"]["fingerprint"] = fingerprint
    run = fleet.play("rollback", revised(S), ascend_only="s", **settings)
    return found(fleet.play("deploy", then) if then else run)


def failover(*dead, missing=()):
    fleet = serving(SPARED, hosts=3)
    fleet.variables.update({host: {**fleet.variables[host], "ascend_maintenance": True} for host in dead})
    fleet.silent.update(dict.fromkeys(dead, UNREACHABLE))
    fleet.inspected["npu-3"]["weights"]["missing"] = list(missing)
    return found(fleet.play("deploy", SPARED, ascend_failover=True))


def with_tag_at(image):
    hosts = Hosts(1).deployed({"s": vllm()})
    hosts.seen["npu-1"]["images"][vllm()["image"]] = image
    return hosts.run("status", {"s": vllm()})


def with_new_key(**settings):
    hosts = Hosts(2).deployed({"s": vllm(secret_env={"VLLM_API_KEY": "old"})})
    return hosts.run("deploy", {"s": vllm(secret_env={"VLLM_API_KEY": "new"})}, **settings)


def benchmark(stopped=False, **settings):
    hosts = Hosts(1).deployed({"s": vllm()})
    return (hosts.stop("npu-1") if stopped else hosts).run("benchmark", {"s": vllm()}, **settings)


CASES = {
    "benchmark.failed": (lambda: benchmark(stopped=True), benchmark),
    "benchmark.compare": (lambda: benchmark(ascend_benchmark_compare=__file__), benchmark),
    "gate.failed": (lambda: gated(True), lambda: gated(False)),
    "gate.outage": tuple(lambda hosts=hosts: plan({"s": vllm(rollout={"gate": {}})}, hosts) for hosts in (1, 2)),
    "image.moved": (lambda: with_tag_at("pushed-later"), lambda: with_tag_at("image-id")),
    "secret.in_force": (lambda: with_new_key(ascend_only="s-npu-1-0"), with_new_key),
    "rollback.no_target": (lambda: rolled_back(ascend_to=7), lambda: rolled_back(ascend_to=1)),
    "rollback.gone": (lambda: rolled_back(fingerprint="other"), rolled_back),
    "rollback.held": (lambda: rolled_back(revised(S)), lambda: rolled_back(revised(S, "3"))),
    "spare.none": (lambda: failover("npu-1", "npu-3"), lambda: failover("npu-1")),
    "spare.unfit": (lambda: failover("npu-1", missing=["model-2.safetensors"]), lambda: failover("npu-1")),
    "spare.busy": tuple(
        lambda host=host: plan({"a": vllm(hosts="npu-1", spares=host), "b": vllm(hosts="npu-2")}, 3)
        for host in ("npu-2", "npu-3")
    ),
}
