---
name: kimi-k3-w4a8
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.35.0rc1/docs/source/tutorials/models/Kimi-K3.md
model:
  ids: [Eco-Tech/Kimi-K3-w4a8]
  quantisation: w4a8
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    # The source also names a cache directory for tiktoken, which is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.35.0rc1"
      parallel: {tp: 8, dp: 8, ep: true}
      args: {
        trust-remote-code: true, language-model-only: true, mm-encoder-tp-mode: data, skip-mm-profiling: true,
        limit-mm-per-prompt: {vision_chunk: 2}, dtype: bfloat16, max-model-len: 262144, gpu-memory-utilization: 0.9,
        enable-prefix-caching: true,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [1, 2, 4, 8]},
        tokenizer-mode: kimi_k3, enable-auto-tool-choice: true, reasoning-parser: kimi_k3, tool-call-parser: kimi_k3,
        additional-config: {
          enable_flashcomm1: false, ascend_compilation_config: {
            enable_npugraph_ex: true,
            enable_static_kernel: false},
          enable_cpu_binding: true}}
      env: {
        VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS: 30000, HCCL_BUFFSIZE: 256, HCCL_INTRA_ROCE_ENABLE: 1,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", VLLM_LOGGING_LEVEL: INFO}
  - hardware: a3
    engine: vllm
    profile: throughput
    # The source also speculates with a second model, which is left out. The source lets clients name any file in the
    # container, which is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.35.0rc1-a3"
      parallel: {tp: 16, dp: 4, ep: true}
      args: {
        trust-remote-code: true, enable-prefix-caching: true, max-num-seqs: 16, max-model-len: 131072,
        max-num-batched-tokens: 8192, gpu-memory-utilization: 0.9,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}, mm-processor-cache-gb: 0,
        additional-config: {enable_cpu_binding: true, enable_flashcomm1: true}, mm-encoder-tp-mode: data,
        limit-mm-per-prompt: {vision_chunk: 2}, enable-auto-tool-choice: true, reasoning-parser: kimi_k3,
        tool-call-parser: kimi_k3, tokenizer-mode: kimi_k3}
      env: {VLLM_USE_V2_MODEL_RUNNER: 1, HCCL_BUFFSIZE: 800, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
