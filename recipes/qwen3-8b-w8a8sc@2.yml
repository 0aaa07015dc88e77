---
name: qwen3-8b-w8a8sc
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/tests/e2e/weekly/single_node/configs/Qwen3-8B-w8a8sc-310p.yaml
model:
  # The first repository keeps the weights two directories down, in TP1/Qwen3-8B-w8a8sc-310-vllm-tp1.
  ids: [Eco-Tech/Qwen3-8B-w8a8sc-310-vllm, vllm-ascend/Qwen3-8B-w8a8sc-310-vllm-tp1]
  quantisation: w8a8sc
  # The shape is from the copy of Qwen/Qwen3-8B's config.json in ai-dynamo/aiconfigurator 095f58a. The size is computed
  # from the shape, before the sparse weights are compressed.
  weights_gib: 8.8
  config: {
    architectures: [Qwen3ForCausalLM], model_type: qwen3, num_hidden_layers: 36, hidden_size: 4096,
    intermediate_size: 12288, num_attention_heads: 32, num_key_value_heads: 8, head_dim: 128, vocab_size: 151936,
    max_position_embeddings: 40960}
variants:
  - hardware: "310p"
    engine: vllm
    profile: throughput
    published: {output_tokens_per_second: 18, input_tokens: 512, output_tokens: 512, concurrency: 1}
    # The source also turns thinking off for its benchmark, which is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-310p"
      parallel: {tp: 1}
      args: {
        gpu-memory-utilization: 0.8, max-num-seqs: 32, dtype: float16, quantization: ascend, max-model-len: 20480,
        no-enable-prefix-caching: true, load-format: sharded_state,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [1, 4, 8, 16, 24, 32]},
        additional-config: {ascend_compilation_config: {enable_npugraph_ex: false, fuse_norm_quant: false}}}
