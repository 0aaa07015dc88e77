import time

from ..driving import vllm
from ..traffic import SLOW, UNGATED, seconds_until, streaming

SERVICE = vllm(hosts="npu-01,npu-02", nodes=2, parallel={"tp": 8}, env=SLOW, gateway={}, rollout=UNGATED)
LIMIT = ("--limit", "npu-01,npu-02")
# Observe, inspect, and for each of the two replicas drain and replace; then admit the last.
STEPS = 7


def run_until(run, words, times=1):
    """Returns a moment into the step, when its module is at work."""
    for _ in range(times):
        assert any(words in line for line in run.stdout), f"the run never came to {words!r}"
    time.sleep(0.6)


def test_a_run_killed_at_any_step_is_finished_by_the_next(lab):
    lab.deploy({"s": SERVICE}, *LIMIT)
    with streaming(lab) as traffic:
        for step in range(1, STEPS + 1):
            services = {"s": {**SERVICE, "revision": str(step)}}
            with lab.playing("deploy", services, *LIMIT, "-v") as run:
                run_until(run, "Next step:", step)
            lab.deploy(services, *LIMIT)
            settled = lab.deploy(services, *LIMIT)
            assert (step, settled.changed, settled.text.count("up to date")) == (step, 0, 2)
    assert traffic.problems == []


def test_a_drain_is_undone_when_the_change_is_taken_back(lab):
    lab.deploy({"s": SERVICE}, *LIMIT)
    servers = "grep -c '^    server' /var/lib/npufleet-ascend/.gateways/*/conf/haproxy.cfg"
    slow_streams = {"s": {**SERVICE, "revision": "2"}}
    with streaming(lab), lab.playing("deploy", slow_streams, *LIMIT, "-v") as run:
        run_until(run, "Next step:", 3)
        seconds_until(lambda: lab.shell("gw-01", servers) == "1", 20)
    lab.deploy({"s": SERVICE}, *LIMIT)
    assert lab.shell("gw-01", servers) == "2"


def test_a_second_run_is_refused_and_a_killed_runs_lock_expires(lab):
    loading = {"s": {**SERVICE, "replicas": 1, "env": {"STANDIN_LOAD_SECONDS": 600}}}
    quick = {"s": {**SERVICE, "replicas": 1}}
    # In a namespace of its own the first run is as good as on another controller: nobody can see that it has died.
    elsewhere = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
    with lab.playing("deploy", loading, *LIMIT, wrapper=elsewhere) as run:
        run_until(run, "loading after")
        time.sleep(100)  # Longer than a lock lasts without renewal.
        lab.play("stop", quick).failed_with("run.held", "is being changed by another run", "(process 1, since")
        lab.deploy({"other": vllm(hosts="npu-03")}, ascend_only="other")
    lab.play("deploy", quick, "--check").failed_with("run.held")
    seconds_until(lambda: lab.play("deploy", quick, "--check").status == 0, 120)
    lab.deploy(quick)
