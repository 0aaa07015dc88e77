---
name: qwen3-32b-w8a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen3-Dense.md
model:
  ids: [vllm-ascend/Qwen3-32B-W8A8]
  quantisation: w8a8
  # The shape is from the copy of Qwen/Qwen3-32B's config.json in ai-dynamo/aiconfigurator 095f58a. The size is computed
  # from the shape.
  weights_gib: 32
  config: {
    architectures: [Qwen3ForCausalLM], model_type: qwen3, num_hidden_layers: 64, hidden_size: 5120,
    intermediate_size: 25600, num_attention_heads: 64, num_key_value_heads: 8, head_dim: 128, vocab_size: 151936,
    max_position_embeddings: 40960}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {tp: 4}
      args: &args1 {
        trust-remote-code: true, quantization: ascend, max-model-len: 5500, max-num-batched-tokens: 40960,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}, gpu-memory-utilization: 0.9}
      env: &env1 {PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_OP_EXPANSION_MODE: AIV}
  - hardware: a2
    engine: sglang
    profile: latency
    source: https://github.com/sgl-project/sglang/blob/0d04dc9/docs/platforms/ascend/ascend_npu_best_practice.md
    # The source also speculates with EAGLE3, which needs a second model and is left out.
    service:
      image: "quay.io/ascend/sglang:v0.5.14-cann9.0.0-910b"
      container: {privileged: true}
      parallel: {tp: 8}
      args: {
        trust-remote-code: true, disable-radix-cache: true, dtype: bfloat16, quantization: modelslim,
        max-running-requests: 32, chunked-prefill-size: 24576, max-prefill-tokens: 65536, mem-fraction-static: 0.72,
        cuda-graph-bs: [8, 16, 24, 32]}
      env: &env2 {SGLANG_SET_CPU_AFFINITY: 1, HCCL_BUFFSIZE: 400, HCCL_OP_EXPANSION_MODE: AIV}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 4}
      args: *args1
      env: *env1
  - hardware: a3
    engine: vllm
    profile: long-context
    # The source also speculates with eagle3, which needs a second model and is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 4}
      args: {
        trust-remote-code: true, seed: 1024, max-model-len: 135000, max-num-batched-tokens: 40960,
        no-enable-prefix-caching: true, compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        hf-overrides: {
          rope_parameters: {
            rope_type: yarn, rope_theta: 1000000, factor: 4,
            original_max_position_embeddings: 131072}},
        gpu-memory-utilization: 0.9, quantization: ascend}
      env: *env1
  - hardware: a3
    engine: vllm
    profile: latency
    # The source also speculates with eagle3, which needs a second model and is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 8}
      args: {
        trust-remote-code: true, max-model-len: 5500, max-num-batched-tokens: 40960, no-enable-prefix-caching: true,
        quantization: ascend, compilation-config: {
          cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [
            1, 2, 4,
            8, 16, 32, 64, 72, 76, 80, 96, 100, 120, 140, 144, 160, 192, 216, 240, 252, 288, 320, 336, 360, 384, 400, 408,
            416, 420, 432, 480, 540, 576, 600]},
        block-size: 128, gpu-memory-utilization: 0.9}
      env: *env1
  - hardware: a3
    engine: sglang
    profile: throughput
    source: https://github.com/sgl-project/sglang/blob/0d04dc9/docs/platforms/ascend/ascend_npu_best_practice.md
    # The source also speculates with EAGLE3, which needs a second model and is left out.
    service:
      image: "quay.io/ascend/sglang:v0.5.14-cann9.0.0-a3"
      container: {privileged: true}
      parallel: {tp: 4}
      args: {
        trust-remote-code: true, disable-radix-cache: true, dtype: bfloat16, quantization: modelslim,
        max-running-requests: 78, chunked-prefill-size: -1, max-prefill-tokens: 49152, mem-fraction-static: 0.72,
        cuda-graph-bs: [16, 32, 64, 68, 72, 78]}
      env: *env2
