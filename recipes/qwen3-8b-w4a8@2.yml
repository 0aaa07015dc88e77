---
name: qwen3-8b-w4a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/docs/source/tutorials/models/Qwen3-Dense.md
model:
  ids: [vllm-ascend/Qwen3-8B-W4A8]
  quantisation: w4a8
  # The shape is from the copy of Qwen/Qwen3-8B's config.json in ai-dynamo/aiconfigurator 095f58a. The size is computed
  # from the shape.
  weights_gib: 5.6
  config: {
    architectures: [Qwen3ForCausalLM], model_type: qwen3, num_hidden_layers: 36, hidden_size: 4096,
    intermediate_size: 12288, num_attention_heads: 32, num_key_value_heads: 8, head_dim: 128, vocab_size: 151936,
    max_position_embeddings: 40960}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1"
      parallel: {tp: 1}
      args: &args1 {
        max-model-len: 4096, additional-config: {ascend_compilation_config: {enable_npugraph_ex: false}},
        quantization: ascend}
      env: {PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-a3"
      parallel: {tp: 1}
      args: *args1
      env: {PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
