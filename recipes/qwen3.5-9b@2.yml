---
name: qwen3.5-9b
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen3.5-Dense.md
model:
  ids: [Qwen/Qwen3.5-9B]
  quantisation: none
  # The shape is from the copy of its config.json in tenstorrent/tt-metal 78bbcd6. The size is computed from the shape.
  weights_gib: 15.3
  config: {
    architectures: [Qwen3_5ForConditionalGeneration], model_type: qwen3_5,
    text_config: {
      model_type: qwen3_5_text, num_hidden_layers: 32, hidden_size: 4096, intermediate_size: 12288,
      num_attention_heads: 16, num_key_value_heads: 4, head_dim: 256, vocab_size: 248320,
      max_position_embeddings: 262144, full_attention_interval: 4, linear_num_key_heads: 16, linear_num_value_heads: 32},
    vision_config: {num_heads: 16}}
variants:
  - hardware: "310p"
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-310p"
      parallel: {tp: 1}
      args: {
        max-num-seqs: 32, max-model-len: 16384, trust-remote-code: true, gpu-memory-utilization: 0.9,
        mamba-ssm-cache-dtype: float16, dtype: float16,
        speculative-config: {method: qwen3_5_mtp, num_speculative_tokens: 1},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [2, 16]},
        additional-config: {ascend_compilation_config: {enable_npugraph_ex: false}}}
