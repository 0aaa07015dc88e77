---
name: qwen3.8-27b-w8a8
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.35.0rc1/docs/source/tutorials/models/Qwen3.8-27B.md
model:
  ids: [Eco-Tech/Qwen3.8-27B-w8a8]
  quantisation: w8a8
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    # The source lets clients name any file in the container, which is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.35.0rc1"
      parallel: {tp: 2}
      args: &args1 {
        quantization: ascend, max-num-seqs: 32, max-model-len: 262144, max-num-batched-tokens: 16384,
        trust-remote-code: true, dtype: bfloat16, reasoning-parser: qwen3, mm-processor-cache-gb: 0,
        mm-encoder-tp-mode: data, mm-processor-cache-type: shm, enable-prefix-caching: true,
        gpu-memory-utilization: 0.85, speculative-config: {method: qwen3_5_mtp, num_speculative_tokens: 3},
        compilation-config: {
          cudagraph_capture_sizes: [
            1, 4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52, 56, 60, 64,
            68, 72, 76, 80, 84, 88, 92, 96, 100, 104, 108, 112, 116, 120, 124, 128],
          cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {enable_cpu_binding: true}}
      env: &env1 {HCCL_BUFFSIZE: 512, HCCL_OP_EXPANSION_MODE: AIV, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
  - hardware: a3
    engine: vllm
    profile: throughput
    # The source lets clients name any file in the container, which is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.35.0rc1-a3"
      parallel: {tp: 2}
      args: *args1
      env: *env1
