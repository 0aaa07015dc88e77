---
name: qwen3-reranker-0.6b
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen3-Reranker.md
model:
  ids: [Qwen/Qwen3-Reranker-0.6B]
  quantisation: none
  # The shape is from the copy of Qwen/Qwen3-0.6B's config.json in ai-dynamo/aiconfigurator 095f58a. That is Qwen3-0.6B,
  # on which QwenLM/Qwen3-Embedding f4ad0c4 says it is built. The size is computed from the shape.
  weights_gib: 1.1
  config: {
    architectures: [Qwen3ForCausalLM], model_type: qwen3, num_hidden_layers: 28, hidden_size: 1024,
    intermediate_size: 3072, num_attention_heads: 16, num_key_value_heads: 8, head_dim: 128, vocab_size: 151936,
    tie_word_embeddings: true}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      task: rerank
      parallel: {tp: 1}
      args: &args1 {
        runner: pooling, hf-overrides: {
          architectures: [Qwen3ForSequenceClassification],
          classifier_from_token: ["no", "yes"], is_original_qwen3_reranker: true},
        max-model-len: 1024}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      task: rerank
      parallel: {tp: 1}
      args: *args1
  - hardware: "310p"
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-310p"
      task: rerank
      parallel: {tp: 1}
      args: {
        runner: pooling, hf-overrides: {
          architectures: [Qwen3ForSequenceClassification],
          classifier_from_token: ["no", "yes"], is_original_qwen3_reranker: true},
        compilation-config: {cudagraph_capture_sizes: [1024, 512]},
        additional-config: {ascend_compilation_config: {fuse_norm_quant: false}}, dtype: float16, max-model-len: 1024}
