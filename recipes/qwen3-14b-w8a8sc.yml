---
name: qwen3-14b-w8a8sc
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/tests/e2e/weekly/single_node/configs/Qwen3-14B-w8a8sc-310p.yaml
model:
  # The first repository keeps the weights two directories down, in TP1/Qwen3-14B-w8a8sc-310-vllm-tp1.
  ids: [Eco-Tech/Qwen3-14B-w8a8sc-310-vllm, vllm-ascend/Qwen3-14B-w8a8sc-310-vllm-tp1]
  quantisation: w8a8sc
  # The shape is from scripts/models/qwen3-14B.sh of THUDM/slime 624b824. The size is computed from the shape, before
  # the sparse weights are compressed.
  weights_gib: 15.2
  config: {
    architectures: [Qwen3ForCausalLM], model_type: qwen3, num_hidden_layers: 40, hidden_size: 5120,
    intermediate_size: 17408, num_attention_heads: 40, num_key_value_heads: 8, vocab_size: 151936, head_dim: 128}
variants:
  - hardware: 310p
    engine: vllm
    profile: throughput
    published: {output_tokens_per_second: 10.7, input_tokens: 512, output_tokens: 512, concurrency: 1}
    # The source also turns thinking off for its benchmark, which is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0-310p"
      parallel: {tp: 1}
      args: {
        gpu-memory-utilization: 0.8, max-num-seqs: 32, dtype: float16, quantization: ascend, max-model-len: 20480,
        no-enable-prefix-caching: true, load-format: sharded_state,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [1, 4, 8, 16, 24, 32]},
        additional-config: {ascend_compilation_config: {enable_npugraph_ex: false, fuse_norm_quant: false}}}
