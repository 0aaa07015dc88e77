"""What a person reads, with Ansible's default callback."""

import re

from ..driving import vllm
from ..planning import ROOT

DEFAULTS = {"ANSIBLE_DISPLAY_SKIPPED_HOSTS": "true"}
ROLES = """
- hosts: ascend
  gather_facts: false
  roles: [npufleet.ascend.plan, npufleet.ascend.image, npufleet.ascend.gateway, npufleet.ascend.serve]
  post_tasks:
    - debug: {msg: "URLS {{ plan_result.endpoints.s | join(' ') }}"}
      run_once: true
"""


ENDPOINT = {"ascend_endpoint": {"teams": {"search": {"keys": ["key-of-search"]}}}}
# Such as "[npu-01] s-npu-01-0: loading after 30 s".
WAITING = re.compile(r"\[[\w-]+\] \S+: .* after \d+ s")


def lines(run):
    """Blank lines count too."""
    return len([line for line in run.text.strip().splitlines() if not WAITING.match(line)])


def widest_row(run):
    return max(len(line) for line in run.text.splitlines() if re.match(r"REPLICA |\S+-npu-\d+-\d+  ", line))


def test_a_first_deploy_of_three_models_takes_70_lines(lab):
    services = {"a": vllm(hosts="npu-01"), "b": vllm(hosts="npu-02"), "c": vllm(hosts="npu-03,npu-04", nodes=2)}
    run = lab.play("deploy", services, options=DEFAULTS, **ENDPOINT).succeeded()
    assert lines(run) <= 70 and widest_row(run) <= 120, run.text
    assert run.text.count("SIZES") == run.text.count("Memory of one device") == 1
    assert "Memory of one device" not in lab.deploy(services, **ENDPOINT).text


def test_an_update_of_seven_replicas_takes_90_lines(lab):
    service = vllm(replicas=7, parallel={"tp": 4})
    lab.deploy({"s": service}, **ENDPOINT)
    # Longer than one call waits, so that each load takes several.
    changed = {**service, "args": "--max-model-len 4096", "env": {"STANDIN_LOAD_SECONDS": 12}}
    run = lab.play("deploy", {"s": changed}, options=DEFAULTS, **ENDPOINT).succeeded()
    assert "7 replicas (7 updated)" in run.text and lines(run) <= 90 and widest_row(run) <= 120, run.text


def test_an_error_is_printed_once(lab):
    run = lab.play("deploy", {"s": vllm(hosts="npu-01", env={"STANDIN_CRASH_ON": "npu-01"})}, options=DEFAULTS)
    ((message, fix),) = re.findall(r"^ERROR \[.*?\].*?: (.*)\n +fix: (.*)", run.failed_with().text, re.MULTILINE)
    assert run.text.count(message[:60]) == run.text.count(fix[:60]) == 1, run.text


def test_runs_are_short_and_end_with_what_happened(lab, tmp_path):
    old, new = "192.0.2.1:5000/ascend/vllm-ascend:v0.23.0", "canary:v0.23.0"
    service = vllm(gateway={})
    lab.deploy({"s": service})
    lab.on_every_node(f"docker tag {old} {new}")
    settled = lab.play("deploy", {"s": service}, options=DEFAULTS).succeeded().text
    assert len([line for line in settled.splitlines() if line.strip()]) <= 32, settled

    changed = {"s": {**service, "image": new, "args": "--max-model-len 4096"}}
    preview = lab.deploy(changed, "--check", "--diff").text
    assert f"would update: image {old} -> {new}" in preview and "-    server " not in preview

    update = lab.play("deploy", changed, options=DEFAULTS).succeeded()
    summary = update.text.partition("PLAY [Report]")[2]
    assert lines(update) <= 90 and "http://192.0.2.10:9000" in summary
    # The first replica has a line of its own, with the gate's figures.
    what = f"updated: image {old} -> {new} and --max-model-len unset -> 4096"
    assert f"s-npu-01-0: {what}" in summary and f"s-npu-02-0, s-npu-03-0 and s-npu-04-0: {what}" in summary

    page = tmp_path / "status.html"
    status = lab.play("status", {"s": service}, ascend_report_file=str(page)).succeeded()
    place, running = (line.split() for line in status.text.splitlines() if line.startswith("s-npu-02-0"))
    assert " ".join(place[1:]).startswith("serving, drifted") and {new, "UTC"} <= {*place, *running}
    assert widest_row(status) <= 120
    assert "(serving, answers in" in status.text
    assert new in page.read_text() and old not in page.read_text()

    lab.shell("gw-01", "docker stop $(docker ps -q)")
    assert lab.play("status", changed).failed_with("gateway.not_serving").marked == {"gw-01": "failed"}
    lab.on_every_node(f"docker rmi -f {new}")


def test_the_documented_play_of_four_roles(lab, tmp_path):
    (tmp_path / "site.yml").write_text(ROLES)
    options = {
        "ANSIBLE_COLLECTIONS_PATH": str(ROOT / "playbooks/collections"),
        "ANSIBLE_PYTHON_INTERPRETER": "auto_silent",
    }

    def play(**keys):
        return lab.play(tmp_path / "site.yml", {"s": vllm(hosts="npu-02,npu-03", gateway={}, **keys)}, options=options)

    assert "URLS http://192.0.2.10:9000" in play().succeeded().text and len(lab.containers()) == 2
    assert play().succeeded().changed == 0
    failed = play(env={"STANDIN_CRASH_ON": "npu-03"}).failed_with("s-npu-03-0 was rolled back")
    assert failed.marked == {"npu-03": "failed"} and "URLS" not in failed.text
