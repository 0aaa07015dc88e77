---
# For each signature, logs that it must explain. They are written around the vendors' error texts, and model-labelled.
config:
  - '[ParamChecker::CheckJsonParamType] maxSeqLen: missing compulsory field'
  - |-
    The value of maxPrefillTokens should not be less than maxInputTokenLen.
    ERR: Failed to init endpoint! Please check the service log or console output.
port:
  - '[server] [ERROR] [http_server.cpp:140] : Socket bind failed, bind_result is 98.'
listen:
  - |-
    [server] [ERROR] : Failed to listen 192.0.2.7:1025, please check if business ip and port are legal.
    [server] [ERROR] : Failed to start http wrapper
lccl_port:
  - '[error] [412] [lcal_sock_exchange.cpp:182] Server side bind 10067 failed'
  - '[error] [412] [lcal_sock_exchange.cpp:237] Server side recv invalid rank id 2'
lccl_address:
  - '[error] [413] [lcal_sock_exchange.cpp:147] Multi-machine is not supported at the moment'
world_size:
  - |-
    ValueError: World size must equal to attention's dp_size * tp_size
dp_per_node:
  - |-
    [llm] [ERROR] [executor.cpp:646] Invalid DP number per node: 0
    terminate called after throwing an instance of 'std::out_of_range'
warm_up:
  - '[llm] [ERROR] : Warmup failed, because of multimodal model inference out of memory when `maxInputTokenLen` set to 4096.'
mindie_cache:
  - 'RuntimeError: Warmup failed. This could be caused by setting both `max_prefill_tokens` and `max_input_length` to very large values'
mindie_features:
  - 'ValueError: SplitFuse is not supported when LoRA is enabled!'
mindie_dtype:
  - 'NotImplementedError: `torch_dtype` is only supported for type `float16` and `bfloat16`, loaded from config.json'
mindie_export:
  - '[ERROR] [MIE05E000000] Unsupported value: -1, this field is only supported for value 0, 64, or 128'
quantize:
  - |-
    AssertionError: linear type not matched,please check 'config.json' 'quantize' parameter
file_mode:
  - '[ERROR] Check_path: config.json failed'
  - '[llm] [ERROR] Check path: /m/config.json failed, by: current permission is 4, but required no greater than 0'
symbolic_link:
  - 'ValueError: The path should not be a symbolic link file. Please check the input path:/m/config.json.'
world_writable:
  - 'PermissionError: The file /m/tokenizer.json should not be writable by others who are neither the owner nor in the group.'
certificate:
  - '[ERROR] The tlsCert path is invalid by: the file does not exist'
certificate_copy:
  - The certificates cannot be copied
motor_missing:
  - This image holds neither ms_controller nor mindie_motor_controller
global_rank_table:
  - '[ERROR] Read global rank table file /etc/ascend-serve/table.json failed'
controller_state:
  - '[ERROR] Failed to load process file during server cluster recovery'
kv_link:
  - '[ERROR] Link failed for instance id: 3 with error code 2'
mindie_tensor:
  - 'AssertionError: weight model.layers.0.self_attn.q_proj.input_scale does not exist'
pull_kv:
  - '[ERROR] [MIE05E01001A] Pull kv failed, status_code is LLMStatusCode.LLM_TIMEOUT'
too_few_servers:
  - '[ERROR] The number of available nodes 1 is less than 2'
tokenizer:
  - '[ERROR] Failed to get vocab size from tokenizer wrapper with exception: ValueError'
master:
  - '[ERROR] Failed to establish connection to master after maximum retries'
mindie_start:
  - |-
    [server] [ERROR] [endpoint.cpp:45] : [MIE04E02011C] [endpoint] Failed to init engine! Please check the console output.
    [launcher] failed: the engine exited with status 137
parser:
  - |-
    KeyError: 'invalid tool call parser: glm9 (chose from { hermes,mistral })'
  - |-
    vllm serve: error: argument --reasoning-parser: invalid choice: 'glm9'
  - |-
    pydantic_core._pydantic_core.ValidationError: 1 validation error for VllmConfig
      Value error, Reasoning parser 'glm9' not found.
quantization:
  - |-
    ValidationError: 1 validation error for ModelConfig
      Value error, awq quantization is currently not supported in npu.
  - |-
    NotImplementedError: Currently, vLLM Ascend doesn't support W4A16 for linear.
quantization_flag:
  - Value error, Quantization method specified in the model config (fp8) does not match
flag:
  - 'vllm: error: unrecognized arguments: --swap-space 4'
additional_config:
  - 'ValueError: additional_config.eplb_config must be a dictionary.'
flashcomm:
  - Assertion failed, Flash Comm v1 (Sequence Parallelism) is only supported when tp_size > 1.
  - |-
    ValueError: Currently, VL models doesn't support FLASHCOMM in vllm-ascend.
launch_blocking:
  - 'ValueError: ACL graph is incompatible with ASCEND_LAUNCH_BLOCKING=1.'
graph_mode:
  - 'NotImplementedError: ACL Graph does not support deepseek. Please try torchair graph mode'
side_only:
  - 'ValueError: recompute_scheduler_enable can only be enabled on PD-disaggregated D nodes'
no_experts:
  - Value error, Number of experts in the model must be greater than 0 when expert parallelism is enabled.
model_feature:
  - 'NotImplementedError: Pipeline parallelism is not supported for this model.'
  - 'NotImplementedError: MLAAttention is not supported for 310P.'
cache_type:
  - 'ValueError: Invalid kv_cache_dtype: int4. Valid values are: auto'
length:
  - Value error, User-specified max_model_len (65536) is greater than the derived max_model_len (max_position_embeddings=40960)
batch_tokens:
  - 'ValueError: max_num_batched_tokens (2048) is smaller than max_model_len (32768).'
lora_rank:
  - 'ValueError: LoRA rank 64 is greater than max_lora_rank 16.'
vllm_version:
  - 'ValueError: Invalid vllm version dev found.'
  - |-
    ModuleNotFoundError: No module named 'vllm.attention.layer'
memory_held:
  - 'ValueError: Free memory on device (11.2/60.96 GiB) on startup is less than desired GPU memory utilization (0.9, 54.86 GiB).'
no_cache:
  - 'INFO 03-01 10:00:00 [worker.py:357] Available KV cache memory: -1.52 GiB'
  - 'ValueError: No available memory for the cache blocks. Try increasing `gpu_memory_utilization`'
context:
  - 'ValueError: To serve at least one request with max seq len (131072), 16 GiB is needed, which is larger than the available KV cache memory (3.10 GiB).'
export:
  - 'ValueError: Cannot find the config file for ascend'
  - 'ERROR: ModelSlim Quantization Config Not Found'
quantized_tensors:
  - |-
    KeyError: 'layers.3.self_attn.qkv_proj.input_offset'
  - |-
    KeyError: 'model.layers.3.mlp.experts.w2_weight_scale'
  - |-
    ValueError: There is no module or parameter named 'layers.0.mlp.down_proj.weight_scale' in Qwen3Model
description:
  - |-
    KeyError: 'visual.blocks.0.attn.qkv.weight'
tensors:
  - |-
    ValueError: Following weights were not initialized from checkpoint: {'lm_head.weight'}
tensor_shape:
  - 'RuntimeError: start (512) + length (512) exceeds dimension size (512).'
mindie_weights:
  - You are using a model of type deepseekv2 to instantiate a model of type deepseek_v3.
headless:
  - 'RuntimeError: Remote engine 1 must use --headless unless in external or hybrid dp lb mode'
ranks_differ:
  - 'RuntimeError: Configuration mismatch detected for engine 1. All DP workers must have identical configurations'
ray_devices:
  - 'ValueError: The number of required NPUs exceeds the total number of available NPUs in the placement group.'
ray:
  - 'ConnectionError: Failed to connect to GCS at address 192.0.2.1:6379 within 60 seconds.'
kv_port:
  - |-
    zmq.error.ZMQError: Address already in use (addr='tcp://192.0.2.1:20003')
mooncake_library:
  - 'ImportError: ascend_transport.so: cannot open shared object file: No such file or directory'
no_mooncake:
  - |-
    ModuleNotFoundError: No module named 'mooncake'
kv_sizes:
  - |-
    ValueError: KV transfer 'prefill' config has a conflicting tensor parallel size. Expected 8, but got 4.
side_sizes:
  - 'AssertionError: Prefill TP size must be divisible by Decode TP size.'
kv_rank_table:
  - |-
    AssertionError: Can't read the target server_id 192.0.2.1 and device_id 0 from rank table
mooncake_start:
  - 'RuntimeError: TransferEngine initialization failed with ret_value: -1'
kv_transfer:
  - 'E20260301 10:00:00.000000 57 ascend_direct_transport.cpp:820] Failed to connect to target: 192.0.2.2:25482, status: 103900'
no_proxy:
  - |-
    python3: can't open file '/vllm-workspace/examples/load_balance_proxy_server_example.py': [Errno 2] No such file or directory
slow_load:
  - 'TimeoutError: Timed out waiting for engine core processes to start.'
worker_timeout:
  - 'TimeoutError: RPC call to execute_model timed out.'
compile:
  - 'torch._dynamo.exc.Unsupported: Data-dependent branching'
settings:
  - 'pydantic_core._pydantic_core.ValidationError: 1 validation error for SpeculativeConfig'
inspection:
  - |-
    ValueError: Model architectures ['Qwen3ForCausalLM'] failed to be inspected.
long_request:
  - |-
    ValueError: This model's maximum context length is 4096 tokens.
engine_core:
  - 'RuntimeError: Engine core initialization failed. See root cause above. Failed core proc(s): {}'
optional_import:
  - ERROR 03-01 10:00:00 camem.py:69] Failed to import vllm_ascend_C:No module named 'vllm_ascend.vllm_ascend_C'
  - |-
    ERROR 03-01 10:00:00 [config.py:33] Failed to import Triton kernels. Error: No module named 'triton.language.target_info'
sglang_flag:
  - 'launch_server.py: error: unrecognized arguments: --swap-space'
sglang_router:
  - |-
    /usr/bin/python3: No module named 'sglang_router'
sglang_port:
  - 'ValueError: rpc_port at 5003 is not available in 30 seconds.'
sglang_memory:
  - 'RuntimeError: Not enough memory. Please try to increase --mem-fraction-static.'
sglang_memory_held:
  - 'RuntimeError: The memory capacity is unbalanced. Some GPUs may be occupied by other processes.'
sglang_length:
  - 'ValueError: User-specified context_length (65536) is greater than the derived context_length (40960).'
sglang_model:
  - 'ValueError: Glm9ForCausalLM has no SGlang implementation'
sglang_sides:
  - 'RuntimeError: Page size mismatch: prefill server has page_size=128'
memfabric_missing:
  - |-
    ModuleNotFoundError: No module named 'memfabric_hybrid'
sglang_kernels:
  - |-
    ModuleNotFoundError: No module named 'sgl_kernel_npu'
memfabric_store:
  - 'RuntimeError: Ascend Transfer Engine initialization failed.'
sglang_watchdog:
  - '[2026-03-01 10:00:00 TP0] Watchdog timeout (self.watchdog_timeout=300)'
sglang_transfer:
  - '[2026-03-01 10:00:00 TP0] Decode transfer failed for request rank=0'
sglang_capture:
  - 'Exception: Capture cuda graph failed: odd'
sglang_child:
  - '[2026-03-01 10:00:00] Received sigquit from a child process. It usually means the child failed.'
sglang_optional:
  - |-
    [2026-03-01 10:00:00] Ignore import error when loading sglang.srt.models.glm9: No module named 'vllm.model_executor'
no_fastdeploy:
  - |-
    ModuleNotFoundError: No module named 'paddle'
fastdeploy_port:
  - 'Exception: The parameter `engine_worker_queue_port`:8002 is already in use.'
fastdeploy_devices:
  - 'AssertionError: nnode: 2, but got 1'
fastdeploy_blocks:
  - 'ValueError: The total number of blocks cannot be less than zero.'
redis_password:
  - 'redis.exceptions.AuthenticationError: Authentication required.'
redis:
  - 'redis.exceptions.ConnectionError: Error 111 connecting to 192.0.2.1:6379.'
redis_version:
  - |-
    ResponseError: wrong number of arguments for 'lpop' command
fastdeploy_side:
  - ERROR No Schedule Nodes
fastdeploy_workers:
  - ERROR Failed to launch worker processes, check log/workerlog.* for more details.
chip:
  - 'EZ9999: the socversion Ascend910B1 of bin package does not match the current device socverison Ascend310P3'
  - |-
    AssertionError: Current device type: AscendDeviceType.A3 does not match the installed version's device type: AscendDeviceType.A2
platform:
  - |-
    WARNING: The requested image's platform (linux/amd64) does not match the detected host platform (linux/arm64/v8)
  - 'exec /bin/bash: exec format error'
clone3:
  - 'OpenBLAS blas_thread_init: pthread_create failed for thread 1 of 64: Operation not permitted'
threads:
  - |-
    RuntimeError: can't start new thread
  - 'OpenBLAS blas_thread_init: pthread_create failed for thread 60 of 64: Resource temporarily unavailable'
  - 'libgomp: Thread creation failed: Resource temporarily unavailable'
open_files:
  - 'zmq.error.ZMQError: Too many open files'
shm:
  - 'ValueError: System memory request exceeds memory available in /dev/shm.'
  - |-
    OSError: [Errno 28] No space left on device: '/psm_1f2e'
disk_full:
  - |-
    OSError: [Errno 28] No space left on device: '/root/.cache/vllm'
read_only:
  - |-
    OSError: [Errno 30] Read-only file system: '/models/m/kernel_meta'
host_memory:
  - 'RuntimeError: unable to mmap 4976698672 bytes from file </m/model-00001.safetensors>: Cannot allocate memory (12)'
  - 'ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory.'
user:
  - |-
    KeyError: 'getpwuid(): uid not found: 1001'
static_tls:
  - 'ImportError: /usr/lib/libgomp.so.1: cannot allocate memory in static TLS block'
driver_library:
  - |-
    ImportError: libascend_hal.so: cannot open shared object file: No such file or directory
    RuntimeError: Failed to infer device type
cann_library:
  - 'OSError: libatb.so: cannot open shared object file: No such file or directory'
  - |-
    RuntimeError: AclSetCompileopt(aclCompileOpt::ACL_PRECISION_MODE, precision_mode), error code is 500001
    ModuleNotFoundError: No module named 'tbe'
package_versions:
  - 'ImportError: /usr/lib/python3/torch_npu/lib/libtorch_npu.so: undefined symbol: _ZN3c105ErrorC2'
  - |-
    ImportError: cannot import name 'LossKwargs' from 'transformers.utils'
package:
  - |-
    ModuleNotFoundError: No module named 'librosa'
model_type:
  - 'ValueError: The checkpoint you are trying to load has model type `glm9` but Transformers does not recognize this architecture.'
  - Value error, Model architectures ['Glm9ForCausalLM'] are not supported for now.
remote_code:
  - 'ValueError: The repository /m contains custom code. Please pass the argument `trust_remote_code=True` to allow custom code to be run.'
model_code:
  - 'OSError: Could not locate the configuration_deepseek.py inside /m.'
weights_file:
  - 'safetensors_rust.SafetensorError: Error while deserializing header: HeaderTooLarge'
  - 'FileNotFoundError: No such file or directory: "/m/model-00002-of-00004.safetensors"'
model_path:
  - |-
    HFValidationError: Repo id must be in the form 'repo_name' or 'namespace/repo_name': '/data/models/m'.
tokenizer_file:
  - |-
    OSError: Can't load tokenizer for '/m'.
chat_template:
  - 'ValueError: As of transformers v4.44, default chat template is no longer allowed'
download:
  - 'openai_harmony.HarmonyError: error downloading or loading vocab file'
permission:
  - |-
    PermissionError: [Errno 13] Permission denied: '/m/config.json'
device_held:
  - dcmi model initialized failed, because the device is used. ret is -8020
previous_process:
  - 'EJ0001: Failed to initialize the HCCP process. Reason: Maybe the last training process is running.'
device_index:
  - '[ERROR] RUNTIME(42,python3): set ASCEND_RT_VISIBLE_DEVICES:[4] error, input data rang[0-2)'
  - 'AssertionError: DP adjusted local rank 8 is out of bounds for 8 devices.'
device_fault:
  - 'RuntimeError: NPU function error: HBM MULTI BIT ECC ERROR, error code is 507054'
device_open:
  - open device 1 failed, runtime result = 507033.
no_device:
  - |-
    RuntimeError: NPU function error: aclInit, error code is 507008
    [Error]: Failed to obtain the SOC version.
cann_start:
  - 'RuntimeError: NPU function error: AclSetCompileopt(aclCompileOpt::ACL_PRECISION_MODE, precision_mode), error code is 500001'
old_driver:
  - |-
    RuntimeError: AclmdlRICaptureBegin, error code is 207005
    [Error]: Failed to apply for memory.
    [SqCqManage]Alloc sq cq fail, stream_id=1900
streams:
  - |-
    RuntimeError: AclmdlRICaptureBegin, error code is 207008
    [Error]: Stream resources are insufficient.
  - 'EI0007: Failed to allocate resource[stream] with info [rank 3].'
device_resources:
  - stream wait event failed, runtime result = 207005
capture:
  - 'RuntimeError: AclrtSynchronizeStreamWithTimeout(copy_stream), error code is 107027'
hccl_memory:
  - |-
    RuntimeError: EI0007: Failed to allocate resource[qp] with info [rank 7]. Reason: Memory resources are exhausted.
    Transport init error.
out_of_memory:
  - 'torch.OutOfMemoryError: NPU out of memory. Tried to allocate 1.16 GiB'
  - |-
    RuntimeError: call aclnnMatmul failed, error code is 361001
    EL0004: [PID: 14] Failed to allocate memory.
float16:
  - |-
    RuntimeError: call aclnnQuantMatmulV4 failed
    EZ1001: Tensor x2Scale not implemented for DT_FLOAT16, should be in dtype support list [DT_UINT64,DT_BFLOAT16,DT_FLOAT,].
bfloat16:
  - 'EZ1001: Tensor self not implemented for DT_BFLOAT16, should be in dtype support list [DT_FLOAT,DT_FLOAT16,].'
  - 'NotImplementedError: This device does not support bfloat16.Please change the data type'
  - Io input dtype or format is not supported, get io input info is x(DT_BFLOAT16, ND)
  - Cannot find bin of op PromptFlashAttention, integral key 0/1/|bf16/ND/bf16/ND/.
float8:
  - 'EZ1001: Tensor self not implemented for DT_FLOAT8_E4M3FN, should be in dtype support list [DT_FLOAT,DT_BFLOAT16,].'
dtype:
  - 'EZ1001: Tensor self not implemented for DT_DOUBLE, should be in dtype support list [DT_FLOAT,DT_FLOAT16,DT_BFLOAT16,].'
  - 'EZ1001: Tensor index not implemented for DT_FLOAT16, should be in dtype support list [DT_INT32,DT_INT64,].'
kernel:
  - 'EZ1001: socVersion [ascend310p] does not support opType [MoeGatingTopKSoftmax]'
  - 'EZ3002: Optype [TransData] of Ops kernel [AIcoreEngine] is unsupported.'
operator_missing:
  - 'RuntimeError: aclnnAddRmsNormBias or aclnnAddRmsNormBiasGetWorkspaceSize not in libopapi.so, or libopapi.sonot found.'
  - |-
    AttributeError: '_OpNamespace' '_C_ascend' object has no attribute 'weak_ref_tensor'
triton:
  - |-
    bishengir-compile: for the --target option: Cannot find option named 'Ascend310P1'!
heads:
  - |-
    RuntimeError: EZ9999: Inner Error!
    EZ9999: numHeads / numKvHeads = 8, MLA only support {32, 64, 128}.
divisible:
  - 'ValueError: Total number of attention heads (28) must be divisible by tensor parallel size (8).'
buffer:
  - |-
    RuntimeError: call aclnnMoeDistributeDispatchV4 failed
    EZ9999: HCCL_BUFFSIZE_EP is too SMALL, NEEDED_HCCL_BUFFSIZE = 1400MB
buffer_overrun:
  - |-
    error code is 507015
    errorStr: The DDR address of the MTE instruction is out of range.
kernel_crash:
  - |-
    RuntimeError: AclrtSynchronizeStreamWithTimeout(copy_stream), error code is 507035
    [Error]: The vector core execution is abnormal.
operator:
  - '[rank0]:[E301 10:00:00.000000000 compiler_depend.ts:444] SelfAttentionOperation setup failed!'
  - 'RuntimeError: call aclnnFusedInferAttentionScoreV3 failed, error code is 561002'
  - 'RuntimeError: call aclnnMoeDistributeDispatchV4 failed, error code is 561000'
device_ip:
  - '[ERROR] device_ip is invalid in ranktable file'
hccn_mount:
  - |-
    [RanktablCheck] 'device ip' is not set correctly
rank_table:
  - 'Config_Error_Ranktable(EI0014): Value 1.0 for ranktable variable version is invalid.'
stale_address:
  - '[ERROR] HcclCommPrepare fail, ret: 0x9'
link:
  - |-
    RuntimeError: hcclCommInitRootInfoConfig, error code is 9
    EJ0002: The network port is down.
tls:
  - 'Config_Error(EI0016): Value 1 for config tls is invalid.'
hccl_port:
  - 'Communication_Error_Bind_IP_Port(EI0020): Failed to enable listening for the NPU network adapter socket.'
  - bind specific port[16666] fail
hccl_variable:
  - 'EI0001: Value 10 for environment variable HCCL_CONNECT_TIMEOUT is invalid.'
hccl_versions:
  - 'EI0008: The CANN versions are inconsistent.'
interface:
  - 'RuntimeError: [enforce fail at device.cc:84] ifa != nullptr. Unable to find address for: eth0'
address:
  - 'OSError: [Errno 98] Address already in use'
  - 'DistNetworkError: The server socket has failed to listen on any local network address. name: EADDRINUSE'
foreign_address:
  - 'OSError: [Errno 99] Cannot assign requested address'
host_name:
  - 'socket.gaierror: [Errno -2] Name or service not known'
cabling:
  - 'RuntimeError: Nnopbase fails to invoke the HcclAllocComResourceByTiling function of the hccl module. ret = 9'
peer:
  - |-
    RuntimeError: hcclCommInitRootInfoConfig, error code is 9
    Communication_Error_Get_Socket(EI0006): Getting socket times out.
packet_loss:
  - 'Execution_Error_ROCE_CQE(EI0013): An error CQE occurred during operator execution.'
rank_timeout:
  - 'RuntimeError: AclrtSynchronizeStreamWithTimeout(copy_stream), error code is 507048'
gloo:
  - 'RuntimeError: Gloo connectFullMesh failed with [pair.cc:144] no error'
rendezvous:
  - 'DistStoreError: Timed out after 601 seconds waiting for clients. 8/16 clients joined.'
hccl_start:
  - 'RuntimeError: HCCL function error: hcclCommInitRootInfoConfig(numRanks, &rootInfo), error code is 4'
killed:
  - '[launcher] failed: the engine exited with status 137'
crash:
  - 'Fatal Python error: Segmentation fault'
hang:
  - '[launcher] failed: the engine has neither answered nor worked for 300 s'
setup:
  - '[launcher] failed: setup exited with status 1'
program:
  - '[launcher] failed: cannot start vllm: No such file or directory'
other_process:
  - '[ERROR] TBE Subprocess[task_distribute] raise error[], main process disappeared!'
  - 'RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [192.0.2.2]:4021'
quantization_dtype:
  - 'ValueError: torch.bfloat16 is not supported for quantization method gptq. Supported dtypes: [torch.float16]'
capture_sizes:
  - |-
    ValueError: Can't determine cudagraph shapes that are both a multiple of 3 (num_speculative_tokens + 1)
speculative:
  - Value error, num_speculative_tokens:3 must be divisible by n_predict=2
sleep_mode:
  - 'AssertionError: Expandable segments are not compatible with memory pool.'
group_size:
  - 'AclNN_Parameter_Error(EZ1001): antiquantGroupSize should be 128 or 64, but actual antiquantGroupSize is [256].'
host_library:
  - "OSError: /lib/libc.so.6: version `GLIBC_2.38' not found (required by /usr/lib64/liburma.so.0)"
lora_width:
  - 'RuntimeError: hidden in should be smaller than hidden out'
no_drafter:
  - 'ValueError: MTP speculative decoding layer 78 weights missing from checkpoint.'
  - "KeyError: 'model.layers.43.mtp_block.main_norm.weight'"
pool_segment:
  - 'RuntimeError: Failed to mount segment: INVALID_PARAMS'
lora_modules:
  - |-
    ValueError: While loading /adapters/a, expected target modules in ['q_proj'] but received ['lm_head'].
mamba_cache:
  - 'ValueError: max_num_seqs (256) exceeds available Mamba cache blocks (120).'
device_node:
  - 'docker: Error response from daemon: error gathering device information while adding custom device "/dev/davinci8": no such file or directory.'
ascend_runtime:
  - 'docker: Error response from daemon: unknown or invalid runtime name: ascend.'
image_layer:
  - 'failed to register layer: ApplyLayer exit status 1 stdout: stderr: archive/tar: invalid tar header'
model_json:
  - |-
    OSError: It looks like the config file at '/m/config.json' is not a valid JSON file.
driver_feature:
  - 'RuntimeError: NPU function error: aclrtReserveMemAddress, error code is 207000'
code_versions:
  - |-
    TypeError: convert_to_tensors() got an unexpected keyword argument 'skip_tensor_conversion'
healthy:
  - |-
    INFO 03-01 10:00:00 [importing.py:63] Triton not installed or not compatible; certain GPU-related functions will not be available.
    WARNING 03-01 10:00:00 [_custom_ops.py:20] Failed to import from vllm._C with ModuleNotFoundError("No module named 'vllm._C'")
    WARNING:root:Failed to import vllm_ascend_C.so: undefined symbol: _ZN5torch7Library. All custom ops will be disabled.
    (EngineCore pid=61) WARNING 03-01 10:00:01 [registry.py:75] ImportError: cannot import name 'odd'
    [W301 10:00:02.000000000 socket.cpp:200] [c10d] The hostname of the client socket cannot be retrieved. err=-3
    [Gloo] Rank 0 is connected to 7 peer ranks. Expected number of connected peer ranks is : 7
    Loading safetensors checkpoint shards: 100% Completed | 4/4 [00:36<00:00,  9.21s/it]
    (Worker_TP0 pid=507033) INFO 03-01 10:01:00 [worker.py:357] Available KV cache memory: 31.20 GiB
    (EngineCore pid=61) INFO 03-01 10:02:00 [shm_broadcast.py:466] No available shared memory broadcast block found in 60 seconds.
    (APIServer pid=1) INFO:     Application startup complete.
    (APIServer pid=1) INFO 03-01 10:03:00 [logger.py:40] Received request: prompt: 'Explain RuntimeError: NPU out of memory'
  - |-
    [2026-03-01 10:00:00.735] [34] [2814733] [llm] [WARN] [param_checker.cpp:98]  Check Other group permission failed: required no greater than 0
    [INFO] RUNTIME(42,mindie_llm_backend):2026-03-01-10:00:01.666.211 supports [DT_FLOAT,DT_BFLOAT16]
        "tlsCert" : "security/certs/server.pem",
    [2026-03-01 10:00:02,506] [42] [2814710] [llmmodels] [INFO] [model_runner.py-156] : model_runner.dtype: torch.bfloat16
    Daemon start success!
  - |-
    [2026-03-01 10:00:00] server_args=ServerArgs(trust_remote_code=True, watchdog_timeout=300, log_level='error', dtype='bfloat16')
    [2026-03-01 10:00:01 TP0] The following error message 'operation scheduled before its operands' can be ignored.
    2026-03-01 10:00:02,100 WARNING services.py:2022 -- The object store is using /tmp: insufficient shared memory
    2026-03-01 10:00:03,200 - modelscope - WARNING - ConnectionResetError: Connection reset by peer
    [2026-03-01 10:00:04 TP0] allreduce error checks are off for model 0004
    [2026-03-01 10:00:05] The server is fired up and ready to roll!
    [launcher] stable
