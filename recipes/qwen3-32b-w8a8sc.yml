---
name: qwen3-32b-w8a8sc
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/tests/e2e/weekly/single_node/configs/Qwen3-32B-w8a8sc-310p.yaml
model:
  # The first repository keeps the weights two directories down, in TP4/Qwen3-32B-w8a8sc-310-vllm-tp4.
  ids: [Eco-Tech/Qwen3-32B-w8a8sc-310-vllm, vllm-ascend/Qwen3-32B-w8a8sc-310-vllm-tp4]
  quantisation: w8a8sc
  # The shape is from the copy of Qwen/Qwen3-32B's config.json in ai-dynamo/aiconfigurator 095f58a. The size is computed
  # from the shape, before the sparse weights are compressed.
  weights_gib: 32
  config: {
    architectures: [Qwen3ForCausalLM], model_type: qwen3, num_hidden_layers: 64, hidden_size: 5120,
    intermediate_size: 25600, num_attention_heads: 64, num_key_value_heads: 8, head_dim: 128, vocab_size: 151936,
    max_position_embeddings: 40960}
variants:
  - hardware: 310p
    engine: vllm
    profile: throughput
    published: {output_tokens_per_second: 105.26, input_tokens: 512, output_tokens: 512, concurrency: 8}
    # The source also turns thinking off for its benchmark, which is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0-310p"
      parallel: {tp: 4}
      args: {
        gpu-memory-utilization: 0.8, max-num-seqs: 32, dtype: float16, quantization: ascend, max-model-len: 20480,
        no-enable-prefix-caching: true, load-format: sharded_state,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [8, 32]},
        additional-config: {ascend_compilation_config: {enable_npugraph_ex: false, fuse_norm_quant: false}}}
