"""Debian's Prometheus, and promtool on the files that the role writes."""

import json

import pytest
import yaml

from ..driving import execute, mindie, vllm
from ..lab.fleet.packages import install_missing
from ..lab.tests.mindie_certificates import issue
from ..planning import ROOT
from ..traffic import ENDPOINT, GATEWAY, seconds_until, status_of, streaming


@pytest.fixture(scope="module", autouse=True)
def _programs():
    install_missing({"prometheus": "prometheus", "curl": "curl"})


def query(lab, expression, label):
    """The values that a label has in the result."""
    reply = lab.call("run", "curl", "-s", "127.0.0.1:9090/api/v1/query", "--data-urlencode", f"query={expression}").text
    return sorted(row["metric"][label] for row in json.loads(reply)["data"]["result"]) if reply[:1] == "{" else []


def test_prometheus_scrapes_the_lab_and_a_stopped_replica_fires_its_alert(lab, tmp_path):
    authority, server = issue(tmp_path, "ca")["cert"], issue(tmp_path, "npu-03", "192.0.2.13")
    services = {
        "s": vllm(hosts="npu-01,npu-02", secret_env={"VLLM_API_KEY": "k3y"}, gateway={"metrics": False}),
        "m": mindie(
            hosts="npu-03,npu-04",
            nodes=2,
            image="{{ lab_images.mindie_wheel }}",
            tls={"ca": authority, **server, "client": issue(tmp_path, "client")},
            gateway={"port": 9001, "api_keys": ["k3y"], "tls": server},
        ),
    }
    lab.deploy(services)
    directory, here = tmp_path / "ascend-monitoring", {"cwd": tmp_path}
    checked = lab.play("monitoring", services, "--check", "--diff", options=here).succeeded()
    assert "192.0.2.14:7100" in checked.text and not directory.exists()
    lab.play("monitoring", services, options=here).succeeded()
    assert "k3y" not in "".join(path.read_text() for path in directory.iterdir())
    config = directory / "ascend-prometheus.yml"
    assert "rules found" in execute("promtool", "check", "config", config).succeeded().text

    options = (f"--config.file={config}", f"--storage.tsdb.path={tmp_path}/data", "--web.listen-address=127.0.0.1:9090")
    with lab.background("run", "prometheus", *options, "--log.level=error"):
        assert lab.play("monitoring", services, options=here).succeeded().changed == 0
        seconds_until(lambda: query(lab, "up == 1", "host") == ["gw-01", "gw-01", *lab.nodes], 60)
        assert query(lab, "ascend_member_whole == 1", "host") == lab.nodes
        assert query(lab, "generation_tokens_total > 0", "replica") == ["m-npu-03-0"]
        assert query(lab, "vllm:generation_tokens_total > 0", "replica") == ["s-npu-01-0", "s-npu-02-0"]
        assert query(lab, "haproxy_process_uptime_seconds", "service") == ["m"]
        assert query(lab, "ALERTS", "alertname") == []
        lab.play("stop", services, ascend_only="s-npu-02-0").succeeded()

        assert status_of(lab, "https://192.0.2.13:7200/stopService", "-k") == "000"
        assert status_of(lab, "http://192.0.2.13:7100/stopService") == "200"
        inventory = tmp_path / "monitoring.yml"
        inventory.write_text("ascend_monitoring: {hosts: {gw-01: {ascend_monitoring_dir: /run/npufleet-watch/a b}}}")
        lab.play("monitoring", services, *lab.inventories(inventory), options=here).succeeded()
        targets = "ascend-targets.default.json"
        assert (
            lab.shell("gw-01", f"cat '/run/npufleet-watch/a b/{targets}'") == (directory / targets).read_text().strip()
        )

        seconds_until(lambda: query(lab, 'ALERTS{alertstate="firing"}', "alertname"), 120)
        assert query(lab, "ALERTS", "alertname") == ["AscendReplicaDown"]
        assert query(lab, "ALERTS", "replica") == ["s-npu-02-0"]

    before = lab.shell("gw-01", "docker ps -q")
    services["s"]["gateway"] = {"metrics": ["192.0.2.1"]}
    lab.deploy(services, ascend_only="s-npu-01-0")
    url = f"{GATEWAY}/health?format=prometheus"
    assert "haproxy_" in lab.call("run", "curl", "-s", url).text
    assert (lab.shell("npu-01", f"curl -sf '{url}'"), lab.shell("gw-01", "docker ps -q")) == ("", before)


def test_every_query_of_the_dashboard_has_an_answer(lab, tmp_path):
    services, endpoint = {"s": vllm(hosts="npu-01")}, {"teams": {"t": {"keys": ["k"]}}}
    lab.deploy(services, ascend_endpoint=endpoint)
    lab.play("monitoring", services, options={"cwd": tmp_path}, ascend_endpoint=endpoint).succeeded()
    directory = tmp_path / "ascend-monitoring"
    config = directory / "ascend-prometheus.yml"
    config.write_text(config.read_text().replace("15s", "1s").replace("10s", "1s"))
    panels = json.loads((directory / "ascend-dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    queries = [text.replace("$__rate_interval", "1m").replace("$owner", "default") for text in queries]
    options = (f"--config.file={config}", f"--storage.tsdb.path={tmp_path}/data", "--web.listen-address=127.0.0.1:9090")
    with lab.background("run", "prometheus", *options, "--log.level=error"), streaming(lab, key="k", url=ENDPOINT):
        body = json.dumps({"model": "s", "prompt": "Hello"})
        assert status_of(lab, f"{ENDPOINT}/v1/completions", "-H", "x-api-key: k", "-d", body) == "200"
        for text in queries:
            seconds_until(lambda text=text: query(lab, f'label_replace({text}, "has", "data", "", "")', "has"), 40)
        assert len(queries) > 8 and query(lab, "ALERTS", "alertname") == []


def member(name, values, replica="a", host="1"):
    labels = f'job="ascend-replicas",owner="o",service="s",role="mixed",replica="{replica}",host="{host}"'
    return {"series": f"{name}{{{labels}}}", "values": values}


def gateway(name, values, more=""):
    return {"series": f'{name}{{job="ascend-gateways",owner="o",service="s",proxy="replicas"{more}}}', "values": values}


def endpoint(name, values, more=""):
    labels = f'job="ascend-endpoint",owner="o",host="gw",model="m",team="t"{more}'
    return {"series": f"{'' if name == 'up' else 'ascend_endpoint_'}{name}{{{labels}}}", "values": values}


def answers(code, rate):
    return [
        endpoint("requests_total", f"0+{rate}x40", f',code="{code}"'),
        endpoint("requests_total", "0+99x40", ',code="200"'),
    ]


ON, OFF = "1+0x40", "0+0x40"
SERVES = [member("up", ON), member("ascend_member_whole", ON)]
RESPONSES = "haproxy_backend_http_responses_total"
# What was scraped for 40 minutes, and the alerts that fire in the end.
HISTORIES = [
    ([*SERVES, member("ascend_member_restarts_total", "3+0x40"), member("ascend_member_failures", ON)], []),
    ([*SERVES, member("up", OFF, "b")], ["ReplicaDown"]),
    ([*SERVES, member("up", OFF, host="2")], ["ReplicaDown", "ServiceDown"]),
    ([member("up", ON), member("up", OFF, "b")], ["ReplicaDown"]),
    ([member("up", ON), member("ascend_member_whole", OFF)], ["ReplicaNotServing", "ServiceDown"]),
    ([*SERVES, member("up", ON, "b"), member("ascend_member_whole", "1+0x20 0+0x19", "b")], []),
    ([member("ascend_member_failures", "0+0x36 2 _ _ _")], ["ReplicaCrashLooping"]),
    ([member("ascend_member_restarts_total", "0+0x35 1+0x4")], ["ReplicaRestarted"]),
    *(
        ([member(name, ON)], ["RequestsWaiting"])
        for name in ("num_requests_waiting", "vllm:num_requests_waiting", "sglang:num_queue_reqs")
    ),
    ([gateway("up", OFF)], ["GatewayDown"]),
    ([gateway("up", ON), gateway("haproxy_backend_active_servers", OFF)], ["GatewayHasNoReplica"]),
    ([gateway(RESPONSES, "0+9x40", ',code="5xx"'), gateway(RESPONSES, "0+99x40", ',code="2xx"')], ["GatewayErrors"]),
    ([gateway(RESPONSES, "0+1x40", ',code="5xx"'), gateway(RESPONSES, "0+99x40", ',code="2xx"')], []),
    ([endpoint("up", OFF)], ["EndpointDown"]),
    ([endpoint("up", ON), endpoint("replicas", OFF)], ["EndpointModelDown"]),
    (answers(502, 9), ["EndpointErrors"]),
    (answers(429, 30), ["TeamAtItsLimit"]),
    *((answers(code, rate), []) for code, rate in ((502, 1), (429, 1), (400, 50))),
]


def test_each_alert_fires_for_its_cause_and_only_then(tmp_path):
    firing = {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "40m"}
    tests = [
        {
            "interval": "1m",
            "input_series": series,
            "promql_expr_test": [
                {**firing, "exp_samples": [{"labels": f'{{alertname="Ascend{name}"}}', "value": 1} for name in alerts]}
            ],
        }
        for series, alerts in HISTORIES
    ]
    rules = str(ROOT / "roles/monitoring/files/ascend-rules.yml")
    (tmp_path / "tests.yml").write_text(yaml.safe_dump({"rule_files": [rules], "tests": tests}))
    execute("promtool", "test", "rules", tmp_path / "tests.yml").succeeded()


def test_the_files_take_one_call_for_each_monitoring_host_and_keep_their_owner(lab, tmp_path):
    services, inventory, directory = {"s": vllm(hosts="npu-01")}, tmp_path / "monitoring.yml", "/run/npufleet-watch"
    hosts = {"gw-01": {"ascend_monitoring_dir": f"{directory}/own"}, "npu-03": {}}
    groups = {"ascend_monitoring": {"hosts": hosts}, "all": {"vars": {"ascend_monitoring_dir": directory}}}
    inventory.write_text(json.dumps(groups))

    def write(*arguments):
        return lab.play("monitoring", services, *lab.inventories(inventory), *arguments)

    shipped = (ROOT / "roles/monitoring/files/ascend-rules.yml").read_text().strip()
    assert write("-vvv").succeeded().text.count("modules/monitoring_files.py") == 2
    assert lab.shell("gw-01", f"cat {directory}/own/ascend-rules.yml") == shipped
    assert lab.shell("npu-03", f"stat -c %a {directory} {directory}/*").split() == ["755", *["644"] * 5]

    rules, private = f"{directory}/ascend-rules.yml", f"{directory}/ascend-dashboard.json"
    lab.shell("npu-03", f"echo edited > {rules}; chown 7:7 {rules}; chmod 600 {private}; chmod 750 {directory}")
    assert "-edited" in write("--check", "--diff").succeeded().text
    assert lab.shell("npu-03", f"cat {rules}") == "edited"
    assert write().succeeded().changed == 1
    assert lab.shell("npu-03", f"cat {rules}") == shipped
    stats = lab.shell("npu-03", f"stat -c %a:%u:%g {directory} {rules} {private}")
    assert stats.split() == ["750:0:0", "644:7:7", "644:0:0"]
    assert write().succeeded().changed == 0

    lab.shell("gw-01", f"rm -r {directory}; touch {directory}")
    run = write().failed_with("monitoring.failed] gw-01", f"cannot write into {directory}/own")
    assert run.marked == {"gw-01": "failed"}


@pytest.mark.parametrize("limit", [(), ("--limit", "npu-01,npu-02")], ids=["whole", "limited"])
def test_a_dead_monitoring_host_is_named_and_the_others_get_their_files(lab, tmp_path, limit):
    services, inventory, directory = {"s": vllm(hosts="npu-01")}, tmp_path / "monitoring.yml", "/run/npufleet-spared"
    hosts = {"dead": {"ansible_host": "127.0.0.1", "ansible_port": 1}, "npu-03": {}}
    inventory.write_text(
        json.dumps({"ascend_monitoring": {"hosts": hosts, "vars": {"ascend_monitoring_dir": directory}}})
    )
    lab.shell("npu-03", f"rm -rf {directory}")
    run = lab.play("monitoring", services, *lab.inventories(inventory), *limit)
    run.failed_with("host.unreachable] dead", "Connection refused", "s-npu-01-0")
    # Ansible's recap cannot mark a host outside the limit, so the first host fails in its place.
    assert run.marked == ({"npu-01": "failed"} if limit else {"dead": "unreachable"})
    assert "192.0.2.11:7100" in lab.shell("npu-03", f"cat {directory}/ascend-targets.default.json")


def test_a_directory_that_the_controller_cannot_write_marks_no_npu_host(lab, tmp_path):
    (tmp_path / "ascend-monitoring").touch()
    run = lab.play("monitoring", {"s": vllm(hosts="npu-01")}, options={"cwd": tmp_path})
    assert run.failed_with("monitoring.failed] localhost").marked == {"localhost": "failed"}


def test_a_service_that_is_pinned_to_another_image_has_its_targets(lab, tmp_path):
    service = vllm(hosts="npu-01")
    lab.deploy({"s": service})
    lab.shell("npu-01", "docker tag $(docker inspect -f '{{.Image}}' ascend-s-npu-01-0) vllm-ascend:v0.23.0-own")
    updated = {"s": {**service, "image": "vllm-ascend:v0.23.0-own", "pull": "never", "revision": "2"}}
    lab.deploy(updated)
    lab.play("rollback", updated, ascend_only="s").succeeded()
    lab.play("monitoring", updated, options={"cwd": tmp_path}).succeeded()
    assert "192.0.2.11:7100" in "".join(path.read_text() for path in (tmp_path / "ascend-monitoring").iterdir())


def test_the_role_in_an_own_play_names_a_dead_monitoring_host(lab, tmp_path):
    playbook, inventory = tmp_path / "site.yml", tmp_path / "monitoring.ini"
    roles = [{"role": "npufleet.ascend.plan", "plan_job": "monitoring"}, {"role": "npufleet.ascend.monitoring"}]
    playbook.write_text(json.dumps([{"hosts": "ascend", "gather_facts": False, "roles": roles}]))
    inventory.write_text("[ascend_monitoring]\ndead ansible_host=127.0.0.1 ansible_port=1\n")
    options = {"ANSIBLE_COLLECTIONS_PATH": "playbooks/collections"}
    run = lab.play(playbook, {"s": vllm(hosts="npu-01")}, *lab.inventories(inventory), options=options)
    # The play has no monitoring host, so its first host fails with the finding.
    assert run.failed_with("host.unreachable] dead", "Connection refused").marked == {"npu-01": "failed"}
