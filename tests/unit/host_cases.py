"""For each finding about hosts or what runs on them: a state that raises it, and one like it that does not."""

from ..planning import QWEN3_32B, mindie, vllm
from .hosts_in_memory import UNREACHABLE, Hosts, NoAnswer

PAIR = vllm(nodes=2)
IMAGE = PAIR["image"]


def case(damage, service=PAIR, job="deploy", deployed=False, **settings):
    """The same run on two hosts, with and without the damage."""

    def run(change):
        hosts = Hosts(2).deployed({"s": service}) if deployed else Hosts(2)
        change(hosts)
        return hosts.run(job, {"s": service}, **settings)

    return lambda: run(damage), lambda: run(lambda hosts: None)


def seen(**changes):
    return lambda hosts: hosts.seen["npu-2"].update(changes)


def stated(**variables):
    return lambda hosts: hosts.variables["npu-2"].update(variables)


def device(**changes):
    return lambda hosts: hosts.device("npu-2", 3).update(changes)


def inspected(**changes):
    return lambda hosts: hosts.inspected["npu-2"].update(changes)


def weights(**changes):
    return lambda hosts: [hosts.inspected[host]["weights"].update(changes) for host in hosts.variables]


def config(**changes):
    return lambda hosts: [
        found["models"].update({"/data/m": Hosts.model({**QWEN3_32B, **changes})}) for found in hosts.seen.values()
    ]


def driver(version):
    return lambda hosts: hosts.seen["npu-2"]["npu"].update(driver_version=version)


def silent(answer):
    return lambda hosts: hosts.silent.update({"npu-2": answer})


def verdict(state):
    return lambda hosts: hosts.container("npu-1").update(verdict={"state": state, "detail": "", "seconds": 30})


def damaged(name):
    return lambda hosts: hosts.container("npu-2").update(damage={"files": [name], "can_repair": name.endswith(".py")})


def later(job, bad, good, **settings):
    """Two runs on hosts that serve PAIR; each of `bad` and `good` is the arguments of one."""
    return tuple(
        lambda given=given: (
            Hosts(3).deployed({"s": {**PAIR, "replicas": 1}}).run(job, **{"services": {"s": PAIR}, **settings, **given})
        )
        for given in (bad, good)
    )


def failed_pull(hosts):
    hosts.seen["npu-2"]["images"][IMAGE] = None
    hosts.failed_pulls["npu-2", IMAGE] = "manifest unknown"


def without_host(hosts):
    del hosts.variables["npu-2"]


FOREIGN = {"runtime": "docker", "name": "ascend-s-npu-1-0", "active": False, "identity": None, "devices": []}
HOLDER = {"user": "ops", "controller": "awx-1", "pid": 7, "since": "noon", "machine": "another"}
LOCK = {"id": "1f", "owner": "default", "services": ["s"], "holder": HOLDER}
TWINS_ONLY = {number: {"reached": False, "twin_reached": True} for number in range(8)}

CASES = {
    "host.unreachable": case(silent(UNREACHABLE)),
    "host.unreadable": case(silent(NoAnswer("docker ps failed"))),
    "host.python": case(silent(NoAnswer("SyntaxError", old_python=("3.7.9", "3.8")))),
    "host.npu_smi": case(seen(npu=None, npu_error="ret is -8005", npu_smi_ran=False)),
    "host.unread_output": case(inspected(tls={3: None})),
    "host.mismatch": case(stated(ascend_device_ips="203.0.113.1-8")),
    "host.interface": case(seen(addresses={})),
    "host.listen": case(
        seen(addresses={"192.0.2.2": "eth0", "192.0.2.9": "eth1"}), vllm(hosts="npu-2", listen="192.0.2.9")
    )[::-1],
    "host.path_missing": case(seen(missing_driver_paths=["/usr/local/Ascend/driver/lib64"])),
    "host.mount_skipped": case(seen(missing_driver_paths=["/usr/local/dcmi"])),
    "host.disk": case(inspected(free_bytes=1000)),
    "driver.differs": case(driver("25.5.2")),
    "driver.old": case(driver("24.1.rc2"), vllm()),
    "device.health": case(device(health="Alarm")),
    "device.busy": case(device(memory_used_mb=50000)),
    "port.busy": case(seen(listening_ports=[7300]), mindie()),
    "container.name_taken": case(seen(others=[FOREIGN])),
    "image.missing": case(seen(images={IMAGE: None}), vllm(pull="never")),
    "image.pull": case(failed_pull),
    "image.unchecked": case(seen(images={IMAGE: None}), job="preflight"),
    "image.differs": case(seen(images={IMAGE: "another-id"}), vllm(nodes=2, pull="never")),
    "image.architecture": case(inspected(image={"architecture": "amd64"})),
    "image.chip": case(inspected(image={"soc_version": "ascend910b1", "found": {"chip": ["_310P"]}})),
    "image.model": case(inspected(image={"found": {"models": ["Qwen2ForCausalLM"]}})),
    "image.user": case(inspected(image={"found": {"users": ["root:x:0"]}}), vllm(container={"user": "1000"})),
    "fabric.link_down": case(device(link="DOWN")),
    "fabric.no_address": case(device(ip=None)),
    "fabric.stale_address": case(device(saved_ip="203.0.113.4")),
    "fabric.unreachable": case(inspected(pings={3: {"reached": False, "twin_reached": False}})),
    "fabric.no_switch": case(inspected(pings=TWINS_ONLY)),
    "fabric.tls": case(inspected(tls={3: 1})),
    "fabric.tcp": case(inspected(tcp="No route to host")),
    "model.missing": case(seen(models={"/data/m": {"files": {}, "problem": "cannot read it"}})),
    "model.file_missing": (
        lambda: Hosts(1).run("deploy", {"s": mindie(args={"override-generation-config": {"top_k": 1}})}),
        lambda: Hosts(1).run("deploy", {"s": mindie(args={"rope-theta": 5})}),
    ),
    "model.shard_missing": case(weights(missing=["model-00003-of-00004.safetensors"])),
    "model.shard_damaged": case(weights(damaged={"model.safetensors": "it is short"})),
    "model.index": case(weights(absent_tensors=["lm_head.weight"])),
    "model.links": case(weights(outside_links=["/cache/blobs"])),
    "model.code_missing": case(
        config(auto_map={"AutoConfig": "configuration_x.XConfig"}), vllm(args="--trust-remote-code")
    ),
    "model.differs": case(inspected(weights={"fingerprint": "other"})),
    "model.export": case(weights(files=["quant_model_description_w8a8.json"])),
    "model.presharded": case(
        weights(presharded={"layout": "rank files", "parts": 4}), vllm(args="--load-format sharded_state")
    ),
    "model.draft": case(weights(draft_bytes=1), mindie(args="--enable-multi-token-prediction"))[::-1],
    "memory.fit": case(weights(bytes=900 << 30), vllm()),
    "mindie.file_mode": case(weights(config_mode=0o644), mindie(engine_version="2.1.RC1")),
    "run.held": case(seen(locks=[LOCK])),
    "rollout.unavailable": case(lambda hosts: hosts.stop("npu-2"), vllm(), "restart", True, ascend_only="s-npu-1-0"),
    "rollout.downtime": (case(None, job="restart", deployed=True)[1], case(None, vllm(), "restart", True)[1]),
    "only.required": later("remove", {}, {"ascend_only": "s"}),
    "only.nothing_to_remove": later("remove", {"ascend_only": "t"}, {"ascend_only": "s"}),
    "limit.splits_replica": later("stop", {"limit": ["npu-1"]}, {"limit": ["npu-1", "npu-2"]}),
    "replica.undescribed": later("deploy", {"services": {}}, {}),
    "replica.in_the_way": later("deploy", {}, {"ascend_prune": True}, services={"t": PAIR}),
    "replica.member_left": case(without_host, job="stop", deployed=True),
    "replica.drift": later("status", {"services": {"s": {**PAIR, "revision": "2"}}}, {}),
    "replica.not_serving": case(verdict("silent"), job="status", deployed=True),
    "state.newer_format": case(seen(newer_formats=["spec.json has format 2"]), job="stop", deployed=True),
    "state.damaged": case(damaged("launcher.py"), job="status", deployed=True),
    "replica.wrong_answer": case(verdict("wrong answer"), deployed=True),
}
