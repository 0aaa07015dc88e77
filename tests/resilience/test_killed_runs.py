import time

from ..driving import vllm
from ..traffic import SLOW, seconds_until, streaming

SERVICE = vllm(hosts="npu-01,npu-02", nodes=2, parallel={"tp": 8}, env=SLOW, gateway={})
LIMIT = ("--limit", "npu-01,npu-02")
STEPS = (
    "Bring the gateways in line",
    "Keep other runs away",
    "drain the old replicas",
    "Take the old members away",
    "Start the new members",
    "Wait for a real answer",
    "Record what answered",
    "put in what answered",
    "Let other runs in",
)


def run_until(run, words):
    """Returns a moment into the step, when its module is at work."""
    assert any(words in line for line in run.stdout), f"the run never came to {words!r}"
    time.sleep(0.4)


def test_a_run_killed_at_any_step_is_finished_by_the_next(lab):
    lab.deploy({"s": SERVICE}, *LIMIT)
    with streaming(lab) as traffic:
        for number, step in enumerate(STEPS):
            services = {"s": {**SERVICE, "revision": str(number)}}
            with lab.playing("deploy", services, *LIMIT, ANSIBLE_DISPLAY_SKIPPED_HOSTS="true") as run:
                run_until(run, step)
            lab.deploy(services, *LIMIT)
            settled = lab.deploy(services, *LIMIT)
            assert (step, settled.changed, settled.text.count("up to date")) == (step, 0, 2)
    assert traffic.problems == []


def test_a_drain_is_undone_when_the_change_is_taken_back(lab):
    lab.deploy({"s": SERVICE}, *LIMIT)
    servers = "grep -c '^    server' /var/lib/npufleet-ascend/.gateways/*/conf/haproxy.cfg"
    slow_streams = {"s": {**SERVICE, "revision": "2"}}
    with streaming(lab), lab.playing("deploy", slow_streams, *LIMIT, ANSIBLE_DISPLAY_SKIPPED_HOSTS="true") as run:
        run_until(run, "drain the old replicas")
        seconds_until(lambda: lab.shell("gw-01", servers) == "1", 20)
    lab.deploy({"s": SERVICE}, *LIMIT)
    assert lab.shell("gw-01", servers) == "2"


def test_a_second_run_is_refused_and_a_killed_runs_hold_runs_out(lab):
    loading = {"s": {**SERVICE, "replicas": 1, "env": {"STANDIN_LOAD_SECONDS": 600}}}
    quick = {"s": {**SERVICE, "replicas": 1}}
    # In a namespace of its own the first run is as good as on another controller: nobody can see that it has died.
    elsewhere = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
    with lab.playing("deploy", loading, *LIMIT, wrapper=elsewhere) as run:
        run_until(run, "loading after")
        time.sleep(100)  # Longer than a hold lasts without renewal.
        lab.play("stop", quick).failed_with("run.held", "is being changed by another run", "(process 1, since")
        lab.deploy({"other": vllm(hosts="npu-03")}, ascend_only="other")
    lab.play("deploy", quick, "--check").failed_with("run.held")
    seconds_until(lambda: lab.play("deploy", quick, "--check").status == 0, 120)
    lab.deploy(quick)
