---
# Log lines that explain why vLLM failed. ../signatures.yml explains the keys.

# Flags and features
parser:
  pattern: |
    invalid (tool call|reasoning) parser
    (Tool|Reasoning) parser '[\w.-]{1,40}' not found
    argument --(tool-call|reasoning)-parser: invalid choice
    --enable-auto-tool-choice requires --tool-call-parser
    tool choice requires --enable-auto-tool-choice
  cause: this release has no tool or reasoning parser of that name, or none was named
  remedy: give --tool-call-parser or --reasoning-parser a name that the release lists, or use a newer image
quantization:
  pattern: |
    quantization is currently not supported in
    Unknown quantization method
    argument --quantization(/-q)?: invalid choice
    vLLM Ascend (doesn't support|only supports following) (quant|w\d)
    No compressed-tensors compatible
    quantization is only supported on Ascend
    Please upgrade torch_npu or disable MXFP
    The quantization method [\w-]{1,30} is (deprecated|not supported)
    There is no available ascend quantizer
  cause: this release cannot run the weights' quantization method on Ascend
  remedy: use unquantised weights or a ModelSlim export such as W8A8, or a newer image
quantization_flag:
  pattern: Quantization method specified in the model config
  cause: --quantization is not the method that the model's config.json names
  remedy: remove --quantization from args; for a ModelSlim export, remove quantization_config from its config.json
additional_config:
  pattern: |
    Error: additional_config\.\w
    Unknown \w{1,40}_config keys
    for AscendConfig .{1,80} (Extra inputs|Unexpected keyword)
  cause: this release refuses a key or value of --additional-config
  remedy: correct the key that this line names in args
quantization_dtype:
  pattern: is not supported for quantization method
  cause: the weights' quantization method does not take this dtype
  remedy: set --dtype to one of those that this line lists
capture_sizes:
  pattern: |
    Can't determine cudagraph shapes
    No valid cudagraph sizes after rounding
    cudagraph_capture_sizes .{0,200} multiples of tp_size
    max_cudagraph_capture_size.{0,12} should be consistent
  cause: no graph capture size suits the settings; speculative decoding needs multiples of its tokens + 1, and FlashComm of tp
  remedy: correct cudagraph_capture_sizes or num_speculative_tokens, or turn FlashComm (sequence parallelism) off
speculative:
  pattern: |
    num_speculative_tokens.{0,8} (must be divisible|must be provided|was not provided|was provided but)
    is not a valid argument in the speculative_config
    speculative_(max_model_len|draft_tensor_parallel_size)=\d{1,9} cannot be
    Target and draft model should have the same
    Invalid draft model parallel config
    (Unknown|Unsupported) speculative (decoding )?method
    (does not support|not compatible with|only support) speculative decoding
    only supports padded drafter batch
    async scheduling is only supported with
  cause: the settings of speculative decoding do not suit the model, this release or another feature
  remedy: correct --speculative-config as this line says, or remove it
flashcomm:
  pattern: |
    Flash ?Comm ?v?[12].{0,30} (is only supported|only supports|requires|does not support|is not (supported|compatible))
    (do not|doesn't) support FLASHCOMM
    Sequence parallelism (is only supported|requires enable)
    flashcomm2_oproj_tensor_parallel_size.{0,6} cannot
    divisible by flashcomm2
    FLASHCOMM2 primarily targets
    DSA CP requires SP
  cause: the setting of FlashComm (sequence parallelism) does not suit this model, parallel layout or another feature
  remedy: change what this line names, or remove VLLM_ASCEND_ENABLE_FLASHCOMM1 from env and FlashComm from --additional-config
launch_blocking:
  pattern: incompatible with ASCEND_LAUNCH_BLOCKING
  cause: ASCEND_LAUNCH_BLOCKING=1 cannot be used with graph mode
  remedy: remove it from env, or use --enforce-eager
sleep_mode:
  pattern: Expandable segments are not compatible with memory pool
  cause: sleep mode cannot be used with expandable segments
  remedy: remove expandable_segments:True from PYTORCH_NPU_ALLOC_CONF in env and setup, or remove --enable-sleep-mode
graph_mode:
  pattern: |
    ACL Graph does not support
    Torchair graph mode (only works|is only supported)
    is valid only when Torchair graph mode
    Can't enable graph mode and eager mode
  cause: the graph mode does not suit this model or the other settings
  remedy: correct torchair_graph_config in --additional-config, or use --enforce-eager without it
side_only:
  pattern: |
    only supported in pd scenario
    can only be enabled (on|in) PD-disaggregated
    only supports PD-mixed mode
    is only supported on (P nodes|PD-disaggregated)
  cause: a feature is switched on that is only for prefill, only for decode, or only for a service without the two
  remedy: move the setting that this line names to the right side's args, or remove it
no_experts:
  pattern: Number of experts in the model must be greater than 0
  cause: expert parallelism is on, and the model is not MoE
  remedy: remove ep from parallel, and --enable-expert-parallel from args
model_feature:
  pattern: |
    Pipeline parallelism is not supported for this model
    does not support LoRA
    LoRA is not supported (for|with)
    This model does not support `--(runner|task)
    is not supported (for|on) 310P
    The model does not support \w{1,30} API
  cause: the model or chip does not support a feature that is switched on, such as pp, ep, LoRA, MLA or the task
  remedy: remove the feature that this line names, or use a newer image
cache_type:
  pattern: |
    (Invalid|Unknown|Unsupported) kv.?cache.?dtype
    does not support C8 KV cache
  cause: this release does not take that KV cache dtype here
  remedy: remove --kv-cache-dtype from args, or use weights without a quantised cache
length:
  pattern: greater than the derived max_model_len
  cause: the context is beyond the model's
  remedy: lower --max-model-len
batch_tokens:
  pattern: |
    max_num_batched_tokens \(\d{1,9}\) (is smaller than|must be greater than)
    is larger than max_num_batched_tokens
  cause: --max-num-batched-tokens is too small for the context, the batch or one image
  remedy: raise --max-num-batched-tokens, or lower --max-model-len or --max-num-seqs
lora_rank:
  pattern: is greater than max_lora_rank
  cause: an adapter's rank is too high
  remedy: raise --max-lora-rank
lora_width:
  pattern: hidden in should be (smaller|greater) than hidden out
  cause: the LoRA rank is above the width that a layer has on one device, which the LoRA kernels refuse
  remedy: lower --max-lora-rank or tp, or merge the adapter into the weights
lora_modules:
  pattern: expected target modules in
  cause: a LoRA adapter changes layers that the engine cannot adapt in this model
  remedy: use an adapter that was trained for this model, or merge it into the weights
vllm_version:
  pattern: |
    Invalid vllm version
    InvalidVersion: Invalid version
    does not support V0 engine
    Error: No module named 'vllm\.
  cause: the version of vLLM does not fit vllm-ascend, or cannot be read
  remedy: use an official image; with a development build set env.VLLM_VERSION; remove VLLM_USE_V1 from env

# Memory
memory_held:
  pattern: |
    on startup is less than desired
    Error in memory profiling
  cause: another process holds the device's memory
  remedy: end it, or lower --gpu-memory-utilization
no_cache:
  pattern: |
    No available memory for the cache blocks
    Available KV cache memory: -
  cause: the weights fill the memory budget, and leave none for the KV cache
  remedy: use more devices, or raise --gpu-memory-utilization
  at_any_level: true
context:
  pattern: larger than the (available KV cache memory|maximum number of tokens)
  cause: the KV cache cannot hold one sequence of full length
  remedy: lower --max-model-len, raise --gpu-memory-utilization, or use more devices
mamba_cache:
  pattern: exceeds available Mamba cache blocks
  cause: the cache has fewer Mamba blocks than --max-num-seqs needs
  remedy: lower --max-num-seqs, or raise --gpu-memory-utilization

# Weights
export:
  pattern: |
    Cannot find the config file for ascend
    ModelSlim Quantization Config Not Found
  cause: the weights are not quantised for vllm-ascend; quant_model_description.json is missing
  remedy: use the matching export, or remove --quantization
no_drafter:
  pattern: |
    MTP speculative decoding layer \d{1,3} weights missing
    KeyError: '[\w.]{0,60}\.mtp_block\.main_
  cause: the weights hold no MTP layer, or another kind of drafter such as DSpark
  remedy: in --speculative-config, name the method that the weights were made for; or remove it
quantized_tensors:
  pattern: |
    KeyError: '[\w.]{0,40}\.\d{1,3}\.[\w.]{1,80}\.(deq_scale|quant_bias|(input|weight|w13_weight|w2_weight)_(scale|offset)|qweight|qzeros|scale_bias)
    no module or parameter named '[\w.]{1,150}\.(deq_scale|quant_bias|(input|weight)_(scale|offset))
  cause: the weights are quantised, and were loaded without their quantization method
  remedy: for a ModelSlim export add --quantization ascend, and if it is split by rank --load-format sharded_state
description:
  pattern: |
    KeyError: '[\w.]{0,40}(layers\.\d|blocks\.\d|visual\.|lm_head|embed_tokens)
    no module or parameter named
    all shards of .{1,150} are quantized
    Could not determine quantization type for layer
  cause: the names of the weights, or of their quantization description, do not fit this release's model
  remedy: use weights that were exported for this model and release, or a newer image; check --quantization
tensors:
  pattern: weights were not initialized from checkpoint
  cause: tensors are missing from the weights
  remedy: verify the shards, and the MTP weights if you speculate
tensor_shape:
  pattern: |
    Attempted to load weight \(
    start \(\d{1,9}\) \+ length \(\d{1,9}\) exceeds dimension size
  cause: a tensor of the weights has another shape than config.json, the quantization or tp give it
  remedy: use the weights' own config.json, check --quantization, or try a smaller tp
  kind: symptom
mindie_weights:
  pattern: model of type deepseekv2 to instantiate
  cause: the weights were exported for MindIE
  remedy: use an export for vllm-ascend
  kind: symptom

# Several hosts, and prefill/decode
headless:
  pattern: must (not )?use --headless
  cause: --headless does not suit the way that vLLM balances its data-parallel ranks
  remedy: remove --headless and the data-parallel flags from args
ranks_differ:
  pattern: Configuration mismatch detected for engine
  cause: the data-parallel ranks have different settings
  remedy: give all hosts of a replica the same args and env; see host_overrides
ray_devices:
  pattern: |
    exceeds the total number of available
    Cannot provide a placement group
    Current node has no \w{3} available
    No available node types can fulfill resource request
    Not enough resources to allocate
  cause: Ray has fewer NPUs than the parallel sizes need; a node did not join, or does not see its devices
  remedy: see the other members' logs, and check parallel, devices and ascend_address
  kind: symptom
ray:
  pattern: |
    Failed to connect to GCS
    Every node should have a unique IP address
  cause: Ray's nodes did not all meet
  remedy: see the other members' logs; check ascend_address, and any firewall
  kind: symptom
kv_port:
  pattern: |
    ZMQError: Address already in use
    KVCacheSendingThread.{0,40} Address already in use
  cause: a port is taken; kv_port may lie in the transport's random range
  remedy: end what holds it; with prefill and decode use a kv_port from 28000, or from 36000 with 16 devices
mooncake_library:
  pattern: |
    ascend_transport\.so: cannot open
    lib(transfer_engine|mooncake_\w{1,12})\.so: cannot open
  cause: Mooncake's libraries in /usr/local/lib are not on the library path
  remedy: remove LD_LIBRARY_PATH from env
no_mooncake:
  pattern: |
    No module named 'mooncake
    Please install mooncake
  cause: the image lacks Mooncake
  remedy: use an image of 0.11.0 or later
kv_sizes:
  pattern: KV transfer '\w{1,10}' config has a conflicting
  cause: kv-transfer-config contradicts the parallel sizes; vLLM runs each dp rank of a dense model as dp 1
  remedy: remove the sizes from it; for a dense model, use more replicas in place of dp
side_sizes:
  pattern: |
    prefill_tp_size: \d{1,4} must be greater than or equal to
    Prefill TP size must be
    Only support P node tp size
    decode pp size must be 1
  cause: the parallel sizes of prefill and decode do not fit each other
  remedy: make prefill's tp a multiple of decode's, and give decode no pp
kv_rank_table:
  pattern: Can't read the target server_id
  cause: LLMDataDist did not find this host and device in its rank table
  remedy: check ascend_address, and allow container.privileged
mooncake_start:
  pattern: |
    TransferEngine initialization failed
    Mooncake memory registration failed
    register_buffer region count
  cause: Mooncake could not start its transfer engine, or register the KV cache with it
  remedy: check the devices' addresses in /etc/hccn.conf, and that the driver suits the image's CANN
  kind: symptom
pool_segment:
  pattern: Failed to mount segment
  cause: Mooncake could not register the host memory that a device lends to the KV cache pool
  remedy: lower kv_pool.memory_gib, or reserve huge pages on the host
kv_transfer:
  pattern: |
    Mooncake transfer failed
    Transfer slice failed
    Failed to connect to (target|segment):
    LLM_(LINK_FAILED|NOT_YET_LINK)
  cause: the KV cache did not get from prefill to decode; the NPUs' network failed, or the other side died
  remedy: see the other side's log; run preflight.yml with ascend_ping_matrix=true; if it was only slow, raise env.ASCEND_CONNECT_TIMEOUT
  kind: symptom
no_proxy:
  pattern: can't open file '.{0,200}load_balance_proxy
  cause: the router's image lacks vllm-ascend's examples
  remedy: set router.image to an official image

# What says less
slow_load:
  pattern: Timed out waiting for (engines to send initial message|engine core processes to start)
  cause: the load outlasted vLLM's timeout, or an engine died
  remedy: raise env.VLLM_ENGINE_READY_TIMEOUT_S
  kind: symptom
worker_timeout:
  pattern: RPC call to \w{1,30} timed out
  cause: a worker hangs, or its step outlasted vLLM's timeout
  remedy: see the other members' logs; if it was only slow, raise env.VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS
  kind: general
compile:
  pattern: 'torch\._dynamo\.exc\.\w{1,40}:'
  cause: the model could not be compiled to a graph
  remedy: use --enforce-eager, or a newer image
  kind: general
settings:
  pattern: validation errors? for \w{1,30}(Config|Args)
  cause: vLLM refuses its configuration
  remedy: correct args or env as the next line of the log says
  kind: general
inspection:
  pattern: Model architectures .{0,120} failed to be inspected
  cause: the code of the model's architecture could not be imported
  remedy: see the error before this line; use an official image, and remove what setup installs over it
  kind: aftermath
long_request:
  pattern: This model's maximum context length is
  cause: a request was longer than the context; the engine serves on
  remedy: shorten the request, or raise --max-model-len
  kind: aftermath
engine_core:
  pattern: |
    Engine core initialization failed
    EngineCore (failed to start|encountered (a fatal error|an issue))
    WorkerProc (failed to start|initialization failed|hit an exception)
    Engine process failed to start
    died unexpectedly
  cause: a worker of vLLM ended, and this line does not say why
  remedy: see the lines before it and the other members' logs; if they are silent, look for the OOM killer in `dmesg`
  kind: aftermath
optional_import:
  pattern: |
    Failed to import vllm_ascend_C
    Failed to import Triton kernels
  cause: vLLM goes on without an optional part
  remedy: none is needed
  kind: harmless
