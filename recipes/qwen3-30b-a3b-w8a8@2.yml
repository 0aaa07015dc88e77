---
name: qwen3-30b-a3b-w8a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen3-30B-A3B.md
model:
  ids: [Eco-Tech/Qwen3-30B-A3B-w8a8, Eco-Tech/Qwen3-30B-A3B-w8a8-QuaRot-310]
  quantisation: w8a8
  # The shape is from the copy of Qwen/Qwen3-30B-A3B's config.json in ai-dynamo/aiconfigurator 095f58a. The size is
  # computed from the shape.
  weights_gib: 29
  config: {
    architectures: [Qwen3MoeForCausalLM], model_type: qwen3_moe, num_hidden_layers: 48, hidden_size: 2048,
    intermediate_size: 6144, num_attention_heads: 32, num_key_value_heads: 4, head_dim: 128, vocab_size: 151936,
    max_position_embeddings: 40960, num_experts: 128, num_experts_per_tok: 8, moe_intermediate_size: 768}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    # The source also speculates with eagle3, which needs a second model and is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {tp: 4, ep: true}
      args: {
        trust-remote-code: true, max-num-seqs: 100, max-model-len: 40960, max-num-batched-tokens: 16384,
        quantization: ascend, no-enable-prefix-caching: true, compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {weight_nz_mode: 2}, gpu-memory-utilization: 0.95}
      env: &env1 {HCCL_OP_EXPANSION_MODE: AIV, HCCL_BUFFSIZE: 1024, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
  - hardware: a3
    engine: vllm
    profile: throughput
    # The source also speculates with eagle3, which needs a second model and is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 1}
      args: &args1 {
        trust-remote-code: true, max-num-seqs: 100, max-model-len: 37364, max-num-batched-tokens: 16384,
        no-enable-prefix-caching: true, quantization: ascend, compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {weight_nz_mode: 2}, gpu-memory-utilization: 0.95}
      env: *env1
  - hardware: a3
    engine: vllm
    profile: latency
    # The source also speculates with eagle3, which needs a second model and is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 4, ep: true}
      args: *args1
      env: *env1
  - hardware: a3
    engine: vllm
    profile: long-context
    # The source also speculates with eagle3, which needs a second model and is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 4, ep: true}
      args: {
        trust-remote-code: true, max-num-seqs: 14, max-model-len: 131072, max-num-batched-tokens: 16384,
        no-enable-prefix-caching: true, quantization: ascend, compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {weight_nz_mode: 2}, gpu-memory-utilization: 0.95,
        hf-overrides: {rope_parameters: {rope_type: yarn, factor: 4, original_max_position_embeddings: 32768}}}
      env: *env1
  - hardware: a3
    engine: sglang
    profile: throughput
    source: https://github.com/sgl-project/sglang/blob/0d04dc9/docs/platforms/ascend/ascend_npu_best_practice.md
    # The source also speculates with EAGLE3, which needs a second model and is left out.
    service:
      image: "quay.io/ascend/sglang:v0.5.14-cann9.0.0-a3"
      container: {privileged: true}
      parallel: {tp: 2}
      args: {
        trust-remote-code: true, disable-radix-cache: true, dtype: bfloat16, quantization: modelslim,
        max-running-requests: 192, chunked-prefill-size: -1, max-prefill-tokens: 32768, mem-fraction-static: 0.86,
        cuda-graph-bs: [42, 88, 96, 132, 144, 156, 172, 178, 192]}
      env: {SGLANG_SET_CPU_AFFINITY: 1, HCCL_BUFFSIZE: 400, HCCL_OP_EXPANSION_MODE: AIV}
  - hardware: "310p"
    engine: vllm
    profile: throughput
    # The source also sets enable_npu_graph_ex, a misspelling that the release does not read.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-310p"
      parallel: {tp: 2}
      args: {
        max-num-seqs: 32, dtype: float16, quantization: ascend, max-model-len: 16384,
        additional-config: {ascend_compilation_config: {fuse_norm_quant: false}},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [1, 32]},
        no-enable-prefix-caching: true}
