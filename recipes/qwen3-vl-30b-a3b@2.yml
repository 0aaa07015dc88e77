---
name: qwen3-vl-30b-a3b
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen3-VL-30B-A3B-Instruct.md
model:
  ids: [Qwen/Qwen3-VL-30B-A3B-Instruct]
  quantisation: none
  # The shape is from the copy of Qwen/Qwen3-VL-30B-A3B-Instruct's config.json in ai-dynamo/aiconfigurator 095f58a. The
  # size is computed from the shape.
  weights_gib: 57
  config: {
    architectures: [Qwen3VLMoeForConditionalGeneration], model_type: qwen3_vl_moe,
    text_config: {
      model_type: qwen3_vl_moe_text, num_hidden_layers: 48, hidden_size: 2048, intermediate_size: 6144,
      num_attention_heads: 32, num_key_value_heads: 4, head_dim: 128, vocab_size: 151936,
      max_position_embeddings: 262144, num_experts: 128, num_experts_per_tok: 8, moe_intermediate_size: 768},
    vision_config: {num_heads: 16}}
variants:
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 2, ep: true}
      args: {
        seed: 1024, max-num-seqs: 32, max-model-len: 32768, max-num-batched-tokens: 16384, gpu-memory-utilization: 0.9,
        no-enable-prefix-caching: true, mm-processor-cache-gb: 0, limit-mm-per-prompt.image: 1,
        limit-mm-per-prompt.video: 0,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [1, 2, 4, 8, 16, 24, 32]},
        additional-config: {enable_fused_mc2: 1}}
      env: {PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_OP_EXPANSION_MODE: AIV, HCCL_BUFFSIZE: 1024}
