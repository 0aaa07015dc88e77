"""For each finding that needs no host: an inventory that raises it, and one like it that does not."""

from ..planning import QWEN3_30B_MOE, QWEN3_32B, fleet, mindie, plan, plan_one, vllm

SMALL = {**QWEN3_32B, "num_hidden_layers": 2}
MOE = {**QWEN3_30B_MOE, "num_hidden_layers": 2}
DUO = fleet(1, ascend_hardware="310p")


def _keys(engine):
    def case(bad, good=None, hosts=1, **common):
        return tuple(lambda keys=keys: plan_one(engine(**{**common, **keys}), hosts) for keys in (bad, good or {}))

    return case


v, m = _keys(vllm), _keys(mindie)


def host(bad, good=None, service=None, count=1):
    """The variables go to the first host."""

    def planned(variables):
        hosts = fleet(count)
        hosts["npu-1"].update(variables)
        return plan_one(service or vllm(nodes=count), hosts)

    return lambda: planned(bad), lambda: planned(good or {})


def beside(first, bad, good):
    return tuple(lambda second=second: plan({"a": first, "b": second}) for second in (bad, good))


def model(bad, good=None, base=SMALL, engine=v, **common):
    return engine({"model_config": {**base, **bad}}, {"model_config": {**base, **(good or {})}}, **common)


def raw(section, **keys):
    if section == "ModelConfig":
        return {"mindie_config": {"BackendConfig": {"ModelDeployConfig": {"ModelConfig": [keys]}}}}
    return {"mindie_config": {section: keys}}


def sharing(fraction, port, **keys):
    return vllm(share_devices=True, port=port, args={"gpu-memory-utilization": fraction}, **keys)


def deepseek(**keys):
    return {"args": {"models": {"deepseekv2": keys}}}


def kv_port(port):
    return {"args": {"kv-transfer-config": {"kv_port": str(port)}}}


def routed(gateway, **keys):
    return plan({"s": vllm(gateway=gateway, **keys)}, 1, {"ascend_gateway": ["gw"]})


PEM = {"cert": "-----BEGIN CERTIFICATE-----", "key": "-----BEGIN PRIVATE KEY-----"}

CASES = {
    "inventory.no_hosts": (lambda: plan_one(vllm(), {}), lambda: plan_one(vllm())),
    "inventory.no_services": (lambda: plan(None), lambda: plan({})),
    "inventory.sliced": tuple(lambda count=count: plan({}, awx_job_slice_count=count) for count in (2, 1)),
    "inventory.differs": host({"ascend_services": {"s": vllm(port=9)}}, count=2),
    "key.unknown": v({"replica": 1}, {"replicas": 1}),
    "key.misspelt": host({"ascend_adress": "192.0.2.9"}, {"ascend_address": "192.0.2.9"}),
    "key.missing": v({"model": None}),
    "key.duplicate": v({"env": {"A": "1"}}, secret_env={"A": "2"}),
    "key.other_engine": v({"mindie_config": {}}),
    "key.unsupported": v({"args": "--uds /run/vllm.sock"}),
    "value.invalid": v({"pull": "sometimes"}, {"pull": "Always"}),
    "value.range": host({"ascend_device_ips": "10.0.0.0-10.255.255.255"}),
    "value.unquoted": v({"secret_env": {"PIN": 1234}}, {"secret_env": {"PIN": "1234"}}),
    "value.template": v({"port": {"<unresolved>": "x is undefined"}}),
    "secret.exposed": v({"setup": "login long-secret"}, {"setup": "login $A"}, secret_env={"A": "long-secret"}),
    "service.name": (lambda: plan({"a/b": vllm()}), lambda: plan({"a-b": vllm()})),
    "service.duplicate": host({"ascend_services_x": {"s": vllm()}}, {"ascend_services_x": {}}),
    "hosts.no_match": v({"hosts": "npu-1,npu-7"}, {"hosts": "npu-1"}),
    "hosts.duplicate": v({"hosts": ["npu-1", "npu-1"]}, {"hosts": ["npu-1"]}),
    "hosts.outside_fleet": tuple(lambda h=h: plan({"s": vllm(hosts=h)}, 1, {"gw": ["gw-1"]}) for h in ("gw", "npu-1")),
    "hosts.override_unused": (
        lambda: plan_one(vllm(hosts="npu-1", host_overrides={"npu-2": {}}), 2),
        lambda: plan_one(vllm(host_overrides={"npu-2": {}}), 2),
    ),
    "env.overwritten": v({"setup": "export OMP_PROC_BIND=true"}, {"setup": "export OTHER=true"}),
    "env.search_path": v({"env": {"LD_LIBRARY_PATH": "/x"}}),
    "container.mount": v({"container": {"mounts": "/a:/etc/ascend-serve"}}, {"container": {"mounts": "/a:/a:ro"}}),
    "container.reserved_flag": v({"container": {"extra_args": "--rm"}}, {"container": {"extra_args": "--cpus 2"}}),
    "container.shm": m({"container": {"shm_size": "1g"}}, {"container": {"shm_size": "4 GB"}}, parallel={"dp": 4}),
    "task.unavailable": m({"task": "embed"}, {"task": "generate"}),
    "args.syntax": v({"args": "--seed 1 > log"}, {"args": "--seed 1 # a comment"}),
    "args.conflict": v({"args": "--tensor-parallel 4"}, {"args": "-tp 8"}, parallel={"tp": 8}),
    "args.computed": v(
        {"env": {"ASCEND_RT_VISIBLE_DEVICES": "2,3"}}, {"env": {"ASCEND_RT_VISIBLE_DEVICES": "0,1"}}, devices="4-5"
    ),
    "args.repeated": v({"args": "--seed 1 --seed 2"}, {"args": "--seed 1 --seed 1"}),
    "args.shell_variable": v({}, {"env": {"LEN": 4096}}, args="--max-model-len $LEN"),
    "args.unknown": m({"args": "--max-seq-length 1"}, {"args": "--max-seq-len 1"}),
    "args.unknown_flag": v({"args": "--from-a-fork"}, {"args": "--enforce-eager"}),
    "args.version": v({}, {"engine_version": "0.11.0"}, args="--swap-space 4"),
    "args.other_engine": v({"args": "--mem-fraction-static 0.8"}, {"args": "--gpu-memory-utilization 0.8"}),
    "args.no_effect": m({"args": "--lookahead-level 5"}, {"args": "--lookahead-level 5 --enable-lookahead"}),
    "args.config_file": v({"args": "--config /a.yaml"}),
    "devices.ambiguous": v({"devices": "4"}, {"devices": [4]}),
    "devices.duplicate": v({"devices": "0-3,3"}, {"devices": "0-3"}),
    "devices.missing": v({"devices": "7-8"}, {"devices": "6-7"}),
    "devices.overlap": beside(sharing(0.5, 8000), vllm(port=9000), sharing(0.5, 9000)),
    "devices.shared_memory": beside(sharing(0.5, 8000), sharing(0.6, 9000), sharing(0.5, 9000)),
    "devices.shared_privileged": v({}, {"container": {"privileged": True}}, share_devices=True),
    "devices.shared_unprivileged": v({"container": {"privileged": False}}, share_devices=True),
    "placement.no_replica": v({"parallel": {"tp": 16}}, {"parallel": {"tp": 8}}),
    "placement.too_few": v({"replicas": 3}, {"replicas": 2}, parallel={"tp": 4}),
    "placement.uneven_groups": (
        lambda: plan_one(vllm(hosts=[["npu-1"], ["npu-2", "npu-3"]]), 3),
        lambda: plan_one(vllm(hosts=[["npu-1"], ["npu-2"]]), 3),
    ),
    "placement.leftover": v({}, {"replicas": 2}, parallel={"tp": 3}),
    "port.conflict": beside(sharing(0.5, 8000), sharing(0.5, 8000), sharing(0.5, 8001)),
    "port.range": v({"port": 65535}, {"port": 65531}, parallel={"tp": 4}),
    "replica.mixed_hardware": host({"ascend_hardware": "a3"}, count=2),
    "replica.mixed_overrides": v({"nodes": 2}, hosts=2, host_overrides={"npu-2": {"image": "example.com/other:1"}}),
    "replica.310p": v({"nodes": 2}, hosts=fleet(2, ascend_hardware="310p")),
    "executor.unavailable": v({"executor": "mp"}, hosts=2, nodes=2, engine_version="0.11.0"),
    "executor.external": v({"model_config": SMALL}, {"model_config": MOE}, executor="external", parallel={"dp": 2}),
    "executor.ray_dp": v({"executor": "ray"}, hosts=2, parallel={"tp": 8, "dp": 2}),
    "parallel.unknown": v({"parallel": {"moe_ep": 8}}, {"parallel": {"ep": True}}),
    "parallel.world": v({"parallel": {"dp": 3}}, {"parallel": {"dp": 4}}),
    "parallel.spans_hosts": m({"parallel": {"dp": 2}}, {"parallel": {"dp": 4}}, hosts=4, nodes=4),
    "parallel.exclusive": v({"parallel": {"dp": 2, "cp": 2}}, {"parallel": {"cp": 2}}),
    "parallel.too_large": m({"nodes": 61}, {"nodes": 60}, hosts=fleet(61, 2)),
    "parallel.moe": m({"parallel": {"moe_tp": 4}}, {"parallel": {"moe_tp": 4, "moe_ep": 2}}),
    "parallel.sp": m({"parallel": {"tp": 8, "sp": 4}}, {"parallel": {"tp": 8, "sp": 8}}),
    "parallel.cp": m({"parallel": {"cp": 2}}, {"parallel": {"cp": 2, "sp": 4}}),
    "parallel.dcp": model({}, {"num_key_value_heads": 4}, parallel={"dcp": 2}),
    "parallel.pp": v(
        {"env": {"VLLM_PP_LAYER_PARTITION": "1,2"}},
        {"env": {"VLLM_PP_LAYER_PARTITION": "1,1"}},
        parallel={"pp": 2},
        model_config=SMALL,
    ),
    "parallel.pp_with_dp": v(
        {"model_config": MOE}, {"model_config": SMALL}, hosts=2, parallel={"tp": 4, "pp": 2, "dp": 2}
    ),
    "parallel.ep": v({"model_config": SMALL}, {"model_config": MOE}, parallel={"ep": True}),
    "parallel.ep_level": m({}, {"parallel": {"moe_ep": 8}}, **deepseek(ep_level=2)),
    "parallel.local_tp": m({}, {"parallel": {"dp": 8}}, **deepseek(parallel_options={"lm_head_local_tp": 8})),
    "parallel.experts": model({"num_experts": 60}, base=MOE, parallel={"ep": True}),
    "parallel.heads": model({"num_attention_heads": 14}),
    "parallel.kv_heads": model({"num_key_value_heads": 6}),
    "parallel.vocabulary": model(
        {}, {"vocab_size": 192}, base={"num_attention_heads": 6, "vocab_size": 128}, devices="0-2"
    ),
    "parallel.intermediate": model({"intermediate_size": 100}),
    "parallel.vision_heads": v(
        {},
        {"args": "--mm-encoder-tp-mode data"},
        model_config={"text_config": SMALL, "vision_config": {"num_heads": 12}},
    ),
    "model.config": v({"model_config": "/absent/config.json"}, {"model_config": SMALL}),
    "model.unknown": m({}, {"model_config": SMALL}, args="--dtype half"),
    "model.export": model({"model_type": "deepseekv2"}),
    "model.quantization": model({"quantization_config": {"quant_method": "awq"}}, engine=m),
    "model.fp8": model({"quantization_config": {"quant_method": "fp8"}}, engine_version="0.11.0"),
    "model.dtype": m({"args": "--dtype bfloat16"}, hosts=DUO, model_config=SMALL),
    "model.chip": v({"engine_version": "0.10.0"}, hosts=DUO, model_config=MOE),
    "model.context": model(
        {},
        {"rope_scaling": {"type": "yarn", "factor": 4, "original_max_position_embeddings": 32768}},
        args="--max-model-len 128K",
    ),
    "memory.fit": v({"devices": [0]}, {"devices": "0-1"}, model_config=QWEN3_32B),
    "memory.tight": v({"weights_gib": 55}, {"weights_gib": 50}, devices=[0]),
    "mindie.backend": m({}, {"engine_version": "3.0.0"}, **raw("ModelConfig", backendType="torch")),
    "mindie.batch_size": m({}, {"engine_version": "3.0.0"}, args="--max-batch-size 6000"),
    "mindie.block_size": m({"args": "--cache-block-size 40"}, {"args": "--cache-block-size 48"}),
    "mindie.buffer_response": m(
        {"args": "--enable-buffer-response"},
        {"args": "--enable-buffer-response --prefill-expected-time-ms 1 --decode-expected-time-ms 1"},
    ),
    "mindie.preemption": m({"args": "--max-preempt-count 1"}, {"args": "--max-preempt-count 1 --cpu-mem-size 5"}),
    "mindie.prefill_tokens": m(
        {}, {"engine_version": "3.0.0"}, args="--enable-split --max-input-token-len 8192 --max-prefill-tokens 512"
    ),
    "mindie.lengths": m({"args": "--max-iter-times 9000"}, {"args": "--max-iter-times 512"}),
    "mindie.plugins": m({"nodes": 2}, hosts=2, args="--enable-lookahead"),
    "mindie.plugins_undocumented": m(
        {"args": "--enable-split --enable-multi-token-prediction"}, {"args": "--enable-split"}
    ),
    "mindie.config_section": m(raw("ServerConfig", maxSeqLen=1), raw("ServerConfig", maxLinkNum=1)),
    "mindie.config_key": m(raw("ServerConfig", maxRequestSize=9), raw("ServerConfig", maxRequestLength=9)),
    "mindie.model_name": m({"served_name": "org/name"}, {"served_name": "org.name"}),
    "mindie.model_path": m({"model": "/data/my model"}),
    "mindie.multimodal": m({}, raw("ModelConfig", npuMemSize=8), model_config={**SMALL, "vision_config": {}}),
    "mindie.shared_shm": m({"container": {"extra_args": "--ipc host"}}, {"container": {"shm_size": "8g"}}),
    "mindie.listen": m({"nodes": 2}, hosts=2, listen="127.0.0.1"),
    "mindie.management_exposed": m(raw("ServerConfig", managementIpAddress="192.0.2.1")),
    "mindie.device_numbering": m({}, {"container": {"privileged": True}}, hosts=2, nodes=2, devices="4-7"),
    "vllm.batch": v(
        {"args": "--max-num-seqs 9 --max-num-batched-tokens 8"}, {"args": "--max-num-seqs 8 --max-num-batched-tokens 8"}
    ),
    "vllm.feature": v({"devices": [0]}, env={"VLLM_ASCEND_ENABLE_FLASHCOMM1": 1}),
    "vllm.310p": model({"kv_lora_rank": 512}, hosts=DUO),
    "vllm.310p_length": v({}, {"args": "--max-model-len 4096"}, hosts=DUO),
    "vllm.hccl_buffer": v(
        {},
        {"env": {"HCCL_BUFFSIZE": 512}},
        parallel={"tp": 1, "dp": 2, "ep": True},
        args="--max-num-seqs 512",
        model_config=MOE,
    ),
    "vllm.kv_port": v(kv_port(21000), kv_port(28000)),
    "vllm.obsolete_setting": v(
        {}, {"engine_version": "0.11.0"}, args={"additional-config": {"torchair_graph_config": {}}}
    ),
    "host.hardware": host({"ascend_hardware": "Ascend910A"}, {"ascend_hardware": "910B3"}),
    "host.device_count": host({"ascend_devices": "0-3"}, {"ascend_devices": "0-7"}),
    "host.device_id": host({"ascend_devices": "9-16"}, {"ascend_devices": "8-15"}),
    "host.disabled_unknown": host({"ascend_devices_disabled": [9]}, {"ascend_devices_disabled": [7]}),
    "host.super_pod": host({"ascend_super_pod_id": 1}, {"ascend_super_pod_id": 1, "ascend_hardware": "a3"}),
    "host.address": host({"ansible_host": "127.0.0.1"}, count=2),
    "image.chip": v({"image": "example.com/v:v0.23.0-310p"}, {"image": "example.com/v:v0.23.0-openeuler"}),
    "rank_table.device_ip": host({"ascend_device_ips": None}, service=mindie(nodes=2), count=2),
    "gateway.no_hosts": (lambda: plan_one(vllm(gateway={})), lambda: routed({})),
    "gateway.listen": (lambda: routed({}, listen="localhost"), lambda: routed({}, listen="0.0.0.0")),
    "gateway.tls": (lambda: routed({"tls": {**PEM, "key": "/absent.pem"}}), lambda: routed({"tls": PEM})),
    "only.no_match": host({"ascend_only": "t"}, {"ascend_only": "s"}),
}
