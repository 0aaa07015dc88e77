---
name: minimax-m3.1-flash-w4a8
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.35.0rc1/docs/source/tutorials/models/MiniMax-M3.1-Flash.md
model:
  ids: [vllm-ascend/MiniMax-M3.1-Flash-W4A8]
  quantisation: w4a8
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    # The source names an image of its own, and is written for this release.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.35.0rc1"
      parallel: {tp: 4, dp: 4, ep: true}
      args: {
        trust-remote-code: true, quantization: ascend, max-model-len: 133000, max-num-seqs: 32,
        max-num-batched-tokens: 4096, distributed-executor-backend: mp, gpu-memory-utilization: 0.92,
        reasoning-parser: minimax_m3, limit-mm-per-prompt: {image: 1, video: 0}, enable-chunked-prefill: true,
        enable-prefix-caching: true, disable-hybrid-kv-cache-manager: true,
        additional-config: {
          enable_cpu_binding: true, enable_flashcomm1: true, multistream_overlap_shared_expert: true,
          enable_shared_expert_dp: true, weight_nz_mode: 1},
        safetensors-load-strategy: prefetch,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}, enable-auto-tool-choice: true,
        tool-call-parser: minimax_m3,
        speculative-config: {method: dspark, num_speculative_tokens: 7, enforce_eager: true}}
      env: {
        VLLM_USE_V2_MODEL_RUNNER: 1, HCCL_BUFFSIZE: 1024, HCCL_OP_EXPANSION_MODE: AIV,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", VLLM_ENGINE_READY_TIMEOUT_S: 3600,
        HCCL_CONNECT_TIMEOUT: 600}
  - hardware: a3
    engine: vllm
    profile: throughput
    # The source names a nightly image of this release.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.35.0rc1-a3"
      parallel: {tp: 4, dp: 4, ep: true}
      args: {
        trust-remote-code: true, max-model-len: 133000, max-num-seqs: 32, disable-hybrid-kv-cache-manager: true,
        gpu-memory-utilization: 0.92, quantization: ascend, reasoning-parser: minimax_m3, enable-auto-tool-choice: true,
        tool-call-parser: minimax_m3, limit-mm-per-prompt: {image: 1, video: 0}, enable-chunked-prefill: true,
        enable-prefix-caching: true, compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {
          enable_cpu_binding: true, enable_flashcomm1: true, multistream_overlap_shared_expert: true,
          enable_shared_expert_dp: true, weight_nz_mode: 1},
        speculative-config: {
          method: dspark,
          num_speculative_tokens: 7, enforce_eager: false, kv_cache_dtype: bfloat16},
        safetensors-load-strategy: prefetch}
      env: {
        VLLM_USE_V2_MODEL_RUNNER: 1, HCCL_BUFFSIZE: 1024, HCCL_OP_EXPANSION_MODE: AIV,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
