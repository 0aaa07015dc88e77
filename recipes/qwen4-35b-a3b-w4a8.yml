---
name: qwen4-35b-a3b-w4a8
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.35.0rc1/docs/source/tutorials/models/Qwen4-35B-A3B.md
model:
  ids: [Eco-Tech/Qwen4-35B-A3B-w4a8-mtp]
  quantisation: w4a8
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.35.0rc1"
      parallel: {tp: 2, ep: true}
      args: {
        trust-remote-code: true, quantization: ascend, max-model-len: 1048576, max-num-seqs: 32,
        max-num-batched-tokens: 4096, gpu-memory-utilization: 0.9, enable-prefix-caching: true,
        enable-auto-tool-choice: true, tool-call-parser: qwen4, reasoning-parser: qwen4,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        speculative-config: {method: mtp, num_speculative_tokens: 3},
        engram-config: {cpu_offload: true, dp_shared_memory: false}, additional-config: {
          enable_cpu_binding: true,
          multistream_overlap_shared_expert: false, enable_shared_expert_dp: true}}
      env: {
        HCCL_BUFFSIZE: 1024, VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS: 3000, HCCL_OP_EXPANSION_MODE: AIV,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", OMP_PROC_BIND: "false", OMP_NUM_THREADS: 1,
        OPENBLAS_NUM_THREADS: 1, TASK_QUEUE_ENABLE: 1}
