"""import_services.yml, from what the hosts report to the file."""

import json
import os
import shlex

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._containers.foreign import Foreign
from ansible_collections.npufleet.ascend.plugins.module_utils._host.processes import HostProcess

from ..lab.tests.mindie_inputs import valid_config
from ..planning import QWEN3_30B_MOE, mindie, vllm
from .hosts_in_memory import UNREACHABLE, Hosts
from .import_cases import RunningHosts, mount

SERVE = "/usr/bin/python3 /usr/local/bin/vllm serve /data/m"
DAEMON = "./bin/mindieservice_daemon"


def sglang(**keys):
    return vllm(engine="sglang", image="example.com/sglang:v1.0.1", **keys)


def members_of(run):
    assert not run.errors, run.findings
    members = (
        member for service in run.data["services"].values() for r in service["replicas"] for member in r["members"]
    )
    return sorted(members, key=lambda member: (member["host"], member["devices"]))


def with_moe(hosts):
    for seen in hosts.seen.values():
        seen["models"]["/data/m"] = Hosts.model(QWEN3_30B_MOE)
    return hosts


@pytest.mark.parametrize(
    "service",
    [
        vllm(parallel={"tp": 2}, args="--no-enable-prefix-caching --max-model-len 8k -O3 --served-model-name a b"),
        vllm(devices="4-7", port=9000, listen="0.0.0.0", args={"additional-config": {"a": [1, True]}}, task="embed"),
        vllm(nodes=2, parallel={"tp": 4, "dp": 4, "ep": True}, env={"HCCL_BUFFSIZE": "1024", "OMP_PROC_BIND": "true"}),
        vllm(nodes=2, parallel={"tp": 8, "pp": 2}),
        vllm(nodes=2, executor="ray", host_overrides={"npu-2": {"env": {"ONLY_HERE": "1"}}}),
        vllm(nodes=2, executor="external", parallel={"tp": 4, "dp": 4, "ep": True}),
        sglang(parallel={"tp": 4}, args="--mem-fraction-static 0.7 --cuda-graph-bs-decode 8 16"),
        sglang(nodes=2, parallel={"tp": 4, "dp": 4, "ep": True}),
        sglang(args="--tp-size 4 --dp-size 2"),
        mindie(parallel={"tp": 8}, args="--max-seq-len 16384 --enable-prefix-caching --npu-memory-fraction 0.9"),
        mindie(nodes=2, parallel={"dp": 2, "tp": 8, "moe_tp": 4, "moe_ep": 4}, args="--max-batch-size 8"),
        mindie(devices="0-3", mindie_config={"BackendConfig": {"tokenizerProcessNumber": 2}}, args="--enable-split"),
    ],
)
def test_what_a_plan_would_run_is_imported_as_one_service_that_runs_the_same(service):
    before, hosts = members_of(with_moe(Hosts(4)).run("deploy", {"s": service})), RunningHosts(4)
    for member in before:
        privileged = member["container"]["privileged"]
        for process in member["processes"]:
            env, named = process["env"], {"config.json": "MIES_CONFIG_JSON_PATH", "rank table": "RANK_TABLE_FILE"}
            hosts.start(
                process["argv"],
                int(member["host"][-1]),
                f"old-{member['devices'][0]}",
                env,
                range(8) if privileged else member["devices"],
                {name: member["files"][env[variable]] for name, variable in named.items() if variable in env},
                image=service["image"],
                privileged=privileged,
            )
    imported = hosts.import_services()
    assert (len(imported.services), imported.findings) == (1, []), imported.text
    assert imported.only.get("env", {}).keys() <= {*service.get("env", ()), "NPU_MEMORY_FRACTION"}
    after = members_of(with_moe(Hosts(4)).run("deploy", imported.services))

    def seen_by_engine(member):
        return member["processes"], [json.loads(text) for text in member["files"].values()], member["devices"]

    assert list(map(seen_by_engine, after)) == list(map(seen_by_engine, before))


def test_the_vendors_first_example_with_a_published_port_and_a_model_of_the_hub():
    hosts = RunningHosts().start(
        "vllm serve Qwen/Qwen2.5-7B",
        env={"VLLM_USE_MODELSCOPE": "true", "HOME": "/root"},
        sees=[3],
        mounts=[mount("/srv/cache", "/root/.cache"), mount("/usr/local/dcmi"), mount("/etc/localtime", None, False)],
        published={"8000": ["0.0.0.0", 8080]},
    )
    assert hosts.import_services().services == {
        "qwen2.5-7b": {
            **vllm(image="example.com/engine:latest", model="/srv/cache/modelscope/hub/models/Qwen/Qwen2___5-7B"),
            "served_name": "Qwen/Qwen2.5-7B",
            "hosts": ["npu-1"],
            "devices": [3],
            "parallel": {"tp": 1},
            "listen": "0.0.0.0",
            "port": 8080,
            "env": {"VLLM_USE_MODELSCOPE": "true"},
            "container": {"mounts": ["/etc/localtime:/etc/localtime:ro"]},
            "replaces": ["old"],
            "allow_from": "any",
        }
    }


def test_a_service_that_had_a_key_is_not_offered_to_the_teams():
    assert (
        RunningHosts().start("vllm serve /data/m --api-key s3cret", sees=[0]).import_services().only["endpoint"]
        is False
    )


def test_the_containers_own_paths_and_settings_are_carried_over():
    paths = {"m": "/models/m", "/models/t.jinja": "/models/t.jinja", "/opt/parser.py": "/opt/parser.py"}
    imported = (
        RunningHosts()
        .start(
            "vllm serve m --chat-template /models/t.jinja --tool-parser-plugin /opt/parser.py --config /c.yml",
            files={"options": "port: 8001\nmax_num_seqs: 4\n"},
            paths=paths,
            mounts=[mount("/mnt/disk", "/models")],
            shm_bytes=500 << 30,
            user="1000:1001",
            run_flags=["--ulimit=memlock=-1:-1"],
        )
        .import_services()
    )
    assert (imported.only["model"], imported.only["port"], imported.only["args"]["max-num-seqs"]) == (
        "/mnt/disk/m",
        8001,
        4,
    )
    assert imported.only["container"] == {
        "mounts": ["/mnt/disk:/models"],
        "shm_size": "500g",
        "user": "1000:1001",
        "extra_args": ["--ulimit=memlock=-1:-1"],
    }
    assert "/opt/parser.py is not mounted" in imported.comments and "t.jinja is not" not in imported.comments


def test_only_the_operators_own_variables_are_kept():
    cann = "/usr/local/Ascend/cann-9.0.0"
    own = {"ASCEND_CUSTOM_OPP_PATH": f"{cann}/opp/vendors/customize", "LCCL_DETERMINISTIC": "1", "SOC_VERSION": "x"}
    env = {
        **own,
        "ASCEND_HOME_PATH": cann,
        "ATB_MATMUL_SHUFFLE_K_ENABLE": "1",
        "OMP_PROC_BIND": "false",
        "SHLVL": "2",
        "HCCL_IF_IP": "192.0.2.1",
        "GLOO_SOCKET_IFNAME": "eth0",
        "BASH_FUNC_which%%": "() { :; }",
        "PYTHONPATH": f"/my code:{cann}/python/site-packages:",
        "PATH": f"{cann}/bin:/usr/bin:/bin",
    }
    service = RunningHosts().start(SERVE, env=env).import_services().only
    assert (service["env"], service["setup"]) == (own, ["export PYTHONPATH='/my code'${PYTHONPATH:+:$PYTHONPATH}"])


@pytest.mark.parametrize(
    ("how", "devices"),
    [
        ({"sees": [4, 5, 6, 7]}, "4-5"),
        ({"sees": [4, 5, 6, 7], "env": {"ASCEND_RT_VISIBLE_DEVICES": "2,3"}}, "6-7"),
        ({"uses": [1, 5]}, "1,5"),
    ],
)
def test_the_devices_are_the_physical_ones_that_it_uses(how, devices):
    assert RunningHosts().start(f"{SERVE} -tp 2", **how).import_services().only["devices"] == devices


@pytest.mark.parametrize(("second_port", "expected"), [(8002, [("0-3", 8000)]), (8001, [("0-1", 8000), ("2-3", 8001)])])
def test_replicas_are_one_service_only_if_that_keeps_their_ports(second_port, expected):
    hosts = RunningHosts(2)
    for host in (1, 2):
        hosts.start(f"{SERVE} -tp 2 --host 192.0.2.{host}", host, "a", sees=[0, 1])
        hosts.start(f"{SERVE} -tp 2 --host 192.0.2.{host} --port {second_port}", host, "b", sees=[2, 3])
    imported = hosts.import_services(services={"m": vllm()})
    assert [(s["devices"], s["port"]) for s in imported.services.values()] == expected
    assert "m" not in imported.services and ("serves the same name" in imported.comments) == (len(expected) > 1)


def test_engines_on_one_device_share_it():
    hosts = RunningHosts()
    for port in (8000, 8001):
        hosts.start(f"{SERVE} --gpu-memory-utilization 0.45 --port {port}", name=f"c{port}", uses=[2], privileged=True)
    services = hosts.import_services().services
    assert [service["share_devices"] for service in services.values()] == [True, True]


def test_no_secret_is_written_or_printed():
    env = {
        "HF_TOKEN": "sesame-1",
        "OBS_SK": "sesame-2",
        "https_proxy": "http://me:sesame-3@proxy",
        "COPY": "x sesame-4",
    }
    extra = (
        '--model-loader-extra-config \'{"password": "sesame-5"}\' --hf-overrides \'{"classifier_from_token": ["no"]}\''
    )
    hosts = RunningHosts().start(f"{SERVE} --api-key sesame-4 sesame-6 {extra}", env={**env, "MAX_TOKENS": "5"})
    hosts.start("python3 -m sglang.launch_server --model-path /data/m --api-key=sesame-7 --port sesame-7", name="b")
    imported = hosts.import_services()
    assert "sesame" not in imported.text + imported.end.summary + json.dumps(imported.results)
    assert imported.only["secret_env"].keys() == {*env, "VLLM_API_KEY"} and imported.only["env"] == {"MAX_TOKENS": "5"}
    assert (
        imported.only["secret_env"]["HF_TOKEN"] == "{{ vault_m_hf_token }}" and "vault_m_hf_token" in imported.comments
    )
    assert imported.only["args"]["hf-overrides"] == '{"classifier_from_token": ["no"]}'


@pytest.mark.parametrize(
    "text", ["{{ 6 * 7 }}", "a\n{% raw %}\\n\"b' #", "{# c #}", "yes", "010", "1e3", "a: b\u2028c", "模型"]
)
def test_text_stays_text(text):
    service = (
        RunningHosts().start(f"{SERVE} --chat-template {shlex.quote(text)}", env={"A": text}).import_services().only
    )
    assert service["args"]["chat-template"] == service["env"]["A"] == (("unsafe", text) if "{" in text else text)


def config_with(**server):
    config = valid_config()
    config["ServerConfig"].update(server)
    return {"config.json": config}


@pytest.mark.parametrize(
    ("command", "how", "reason"),
    [
        ("python3 train.py", {"uses": [7]}, "uses devices 7, but with no engine"),
        ("bash -c 'vllm serve /data/m'", {}, "runs no engine now"),
        ("vllm serve org/name", {}, "org/name, which is not a directory that it mounts"),
        (SERVE, {"published": {}}, "does not publish"),
        (f"{SERVE} -tp 4", {"sees": [1]}, "needs 4 devices"),
        (f"{SERVE} -tp 16 --nnodes 2", {}, "2 members, and 1 were found"),
        (f"{SERVE} --nnodes 2 --node-rank 1 --master-addr 192.0.2.9 --headless", {}, "leader at 192.0.2.9:29501"),
        (f"{SERVE} -dp 2 -dpl 1 --data-parallel-hybrid-lb", {}, "API server on each host"),
        (SERVE + ' --kv-transfer-config \'{"kv_role": "kv_producer"}\'', {}, "prefill/decode"),
        (f"{SERVE} --config /gone.yml", {}, "--config file"),
        (DAEMON, {}, "has no config.json"),
        (DAEMON, {"files": {"config.json": "{\n"}}, "no longer JSON"),
        (DAEMON, {"files": {"config.json": []}}, "form that is not known"),
        (DAEMON, {"files": config_with(httpsEnabled=True)}, "HTTPS"),
        (DAEMON, {"files": config_with(inferMode="dmi")}, "prefill/decode"),
    ],
)
def test_a_container_that_is_not_understood_is_named_and_hides_no_other(command, how, reason):
    imported = RunningHosts().start(command, name="odd", **how).start(SERVE).import_services()
    assert imported.only["replaces"] == ["old"] and not imported.end.errors
    (finding,) = imported.findings
    assert all("the container odd" in text and reason in text for text in (finding["message"], imported.comments))


def test_a_raylet_is_a_member_of_the_server_on_its_head():
    raylet = "/site-packages/ray/core/src/ray/raylet/raylet --node_manager_port=0 --gcs-address=192.0.2.2:6379"
    hosts = RunningHosts(2).start(raylet, 1, "worker").start(raylet, 2).start(f"{SERVE} -tp 8 -pp 2", 2)
    service = hosts.import_services().only
    assert (service["hosts"], service["executor"], service["replaces"]) == (
        [["npu-2", "npu-1"]],
        "ray",
        ["old", "worker"],
    )


def test_members_that_call_their_leader_by_name_find_it_and_keep_what_differs():
    hosts, command = RunningHosts(2), f"{SERVE} -tp 16 --nnodes 2 --master-addr node-b.example.com --node-rank"
    hosts.start(f"{command} 1 --headless", 1, mounts=[mount("/mnt", "/data")]).start(f"{command} 0", 2)
    service = hosts.import_services().only
    assert (service["hosts"], service["host_overrides"]) == ([["npu-2", "npu-1"]], {"npu-1": {"model": "/mnt/m"}})


def test_a_host_that_does_not_answer_fails_the_run_and_hides_no_other():
    hosts = RunningHosts(2).start(SERVE)
    hosts.silent["npu-2"] = UNREACHABLE
    imported = hosts.import_services()
    assert imported.only and imported.end.unreachable == ["npu-2"] and "not read: the host npu-2" in imported.comments


def test_the_file_is_written_once_and_an_edited_one_is_kept(tmp_path):
    hosts, path = RunningHosts().start(SERVE), tmp_path / "imported.yml"
    assert hosts.import_services(path, check_mode=True).results["changed"] and not path.exists()
    text = hosts.import_services(path).text
    assert "changed" not in hosts.import_services(path).results
    path.write_text("password: mine")
    refused = hosts.import_services(path)
    assert [error.code for error in refused.end.errors] == ["inventory.exists"] and refused.text == "password: mine"
    assert hosts.import_services(path, ascend_overwrite=True).text == text
    for wrong, code in (("", "key.missing"), (str(tmp_path), "inventory.unwritable")):
        assert [
            e.code for e in hosts.import_services(ascend_services_file=wrong, ascend_overwrite=True).end.errors
        ] == [code]


@pytest.mark.parametrize(
    ("first", "parent", "session", "comes_back"),
    [
        ("bash start.sh", 1, 1, True),
        ("/sbin/docker-init -- vllm serve", 1, 1, True),
        ("/bin/bash", 1, 1, False),
        ("sleep infinity", 0, 9, False),
        ("sleep infinity", 1, 9, False),
    ],
)
def test_an_engine_comes_back_only_if_the_containers_command_started_it(first, parent, session, comes_back):
    foreign, engine = Foreign.__new__(Foreign), HostProcess(9, parent, session, 0, ["vllm", "serve"])
    foreign.settings, foreign.main = {}, HostProcess(1, 0, 1, 0, first.split())
    foreign.processes = {1: foreign.main, 9: engine}
    assert (foreign.why_no_way_back([engine]) is None) == comes_back
    foreign.settings = {"AutoRemove": True}
    assert "--rm" in foreign.why_no_way_back([engine])


def test_links_are_followed_inside_the_container(tmp_path):
    (tmp_path / "2.3/conf").mkdir(parents=True)
    (tmp_path / "latest").symlink_to(tmp_path / "2.3")
    (tmp_path / "loop").symlink_to("loop")
    process = HostProcess(os.getpid(), 0, 0, 0, [])
    found = [process.real_path(f"{tmp_path}/{path}") for path in ("latest/conf/../conf", "loop", "latest/gone")]
    assert found == [f"{tmp_path}/2.3/conf", None, None]
