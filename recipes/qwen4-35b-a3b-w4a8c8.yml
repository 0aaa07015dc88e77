---
name: qwen4-35b-a3b-w4a8c8
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.35.0rc1/docs/source/tutorials/models/Qwen4-35B-A3B.md
model:
  ids: [Eco-Tech/Qwen4-35B-A3B-w4a8c8]
  quantisation: w4a8
variants:
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.35.0rc1-a3"
      parallel: {tp: 2, ep: true}
      args: {
        trust-remote-code: true, quantization: ascend, dtype: bfloat16, enable-auto-tool-choice: true,
        tool-call-parser: qwen4, reasoning-parser: qwen4,
        limit-mm-per-prompt: {image: {count: 1, width: 448, height: 448}, video: 0}, block-size: 1024,
        max-model-len: 1048576, max-num-seqs: 8, max-num-batched-tokens: 8192, gpu-memory-utilization: 0.9,
        enable-chunked-prefill: true, enable-prefix-caching: true,
        engram-config: {cpu_offload: true, dp_shared_memory: false},
        speculative-config: {method: mtp, num_speculative_tokens: 3},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}, additional-config: {
          enable_shared_expert_dp: true,
          multistream_overlap_shared_expert: true, enable_fused_mc2: 0,
          ascend_compilation_config: {enable_static_kernel: false, enable_super_kernel: false}}}
      env: {
        PYTHONHASHSEED: 0, ASCEND_ENABLE_USE_FABRIC_MEM: 1, HCCL_BUFFSIZE: 768, HCCL_BUFFSIZE_EP: 768,
        VLLM_USE_V2_MODEL_RUNNER: 1, PYTORCH_NPU_ALLOC_CONF: "pinned_mem_register:True",
        VLLM_ENGINE_READY_TIMEOUT_S: 2400, VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS: 1800}
