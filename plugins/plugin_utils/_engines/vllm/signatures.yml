---
# Log lines that explain why vLLM failed to start.
flag:
  pattern: 'error: (unrecognized arguments|argument -)'
  cause: vLLM refuses a flag
  remedy: correct args
kv_port:
  pattern: 'ZMQError: Address already in use'
  cause: a port is taken; kv_port may lie in the transport's random range
  remedy: use a kv_port from 28000, or from 36000 with 16 devices
address:
  pattern: 'Address already in use'
  cause: a port is taken
  remedy: end what holds it, or change port
length:
  pattern: 'greater than the derived max_model_len'
  cause: the context is beyond the model's
  remedy: lower --max-model-len
mindie_weights:
  pattern: 'model of type deepseekv2 to instantiate'
  cause: the weights were exported for MindIE
  remedy: use an export for vllm-ascend
  is_symptom: true
ray:
  pattern: 'Failed to connect to GCS|seconds waiting for clients'
  cause: Ray's nodes did not all meet
  remedy: see the other members' logs, and any firewall
  is_symptom: true
memory_held:
  pattern: 'on startup is less than desired'
  cause: another process holds the device's memory
  remedy: end it, or lower --gpu-memory-utilization
no_cache:
  pattern: 'No available memory for the cache blocks|Available KV cache memory: -'
  cause: the weights fill the memory budget
  remedy: use more devices, or raise --gpu-memory-utilization
context:
  pattern: 'larger than the (available KV cache memory|maximum number of tokens)'
  cause: the KV cache cannot hold one sequence of full length
  remedy: lower --max-model-len
divisible:
  pattern: '(is not|must be) divisible by'
  cause: tp does not divide a dimension of the model
  remedy: use a smaller tp
headless:
  pattern: 'must not use --headless'
  cause: a start rank made vLLM balance on every host
  remedy: remove data-parallel flags from args
export:
  pattern: 'Cannot find the config file for ascend'
  cause: the weights are not quantised for vllm-ascend
  remedy: use the matching export, or remove --quantization
tensors:
  pattern: 'weights were not initialized from checkpoint'
  cause: tensors are missing from the weights
  remedy: verify the shards, and the MTP weights if you speculate
mooncake_library:
  pattern: 'ascend_transport\.so: cannot open'
  cause: /usr/local/lib is not on the library path
  remedy: remove LD_LIBRARY_PATH from env
kv_sizes:
  pattern: 'KV transfer ''\w+'' config has a conflicting'
  cause: kv-transfer-config contradicts the sizes
  remedy: remove the sizes from it
kv_rank_table:
  pattern: 'Can''t read the target server_id'
  cause: LLMDataDist did not find this host and device in its rank table
  remedy: check ascend_address, and allow container.privileged
no_mooncake:
  pattern: 'No module named ''mooncake|Please install mooncake'
  cause: the image lacks Mooncake
  remedy: use an image of 0.11.0 or later
no_proxy:
  pattern: 'can''t open file ''.*load_balance_proxy'
  cause: the router's image lacks vllm-ascend's examples
  remedy: set router.image to an official image
lora_rank:
  pattern: 'is greater than max_lora_rank'
  cause: an adapter's rank is too high
  remedy: raise --max-lora-rank
slow_load:
  pattern: 'Timed out waiting for engines to send initial message'
  cause: the load outlasted vLLM's wait, or an engine died
  remedy: raise env.VLLM_ENGINE_READY_TIMEOUT_S
  is_symptom: true
