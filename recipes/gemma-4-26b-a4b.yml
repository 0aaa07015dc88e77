---
name: gemma-4-26b-a4b
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Gemma4.md
model:
  ids: [google/gemma-4-26B-A4B-it]
  quantisation: none
  # The shape is from the copy of google/gemma-4-26B-A4B's config.json in ai-dynamo/aiconfigurator 095f58a. The size is
  # computed from the shape.
  weights_gib: 46
  config: {
    architectures: [Gemma4ForConditionalGeneration], model_type: gemma4, num_hidden_layers: 30, hidden_size: 2816,
    intermediate_size: 2112, moe_intermediate_size: 704, num_attention_heads: 16, num_key_value_heads: 8, head_dim: 256,
    vocab_size: 262144, max_position_embeddings: 262144, num_experts: 128, sliding_window: 1024,
    tie_word_embeddings: true}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {tp: 4}
      args: &args1 {
        trust-remote-code: true, max-model-len: 32768, compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 4}
      args: *args1
