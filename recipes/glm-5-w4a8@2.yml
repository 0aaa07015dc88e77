---
name: glm-5-w4a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/GLM5.md
model:
  ids: [Eco-Tech/GLM-5-w4a8, Eco-Tech/GLM-5.1-w4a8]
  quantisation: w4a8
  # The shape is from the copy of zai-org/GLM-5's config.json in ai-dynamo/aiconfigurator 095f58a. The size is computed
  # from the shape.
  weights_gib: 356
  config: {
    architectures: [GlmMoeDsaForCausalLM], model_type: glm_moe_dsa, num_hidden_layers: 78, hidden_size: 6144,
    intermediate_size: 12288, num_attention_heads: 64, num_key_value_heads: 64, head_dim: 64, vocab_size: 154880,
    max_position_embeddings: 202752, n_routed_experts: 256, n_shared_experts: 1, num_experts_per_tok: 8,
    moe_intermediate_size: 2048, first_k_dense_replace: 3, kv_lora_rank: 512, q_lora_rank: 2048, qk_nope_head_dim: 192,
    qk_rope_head_dim: 64, v_head_dim: 256, index_topk: 2048, index_head_dim: 128, num_nextn_predict_layers: 1}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {tp: 8, ep: true}
      args: {
        seed: 1024, max-num-seqs: 8, max-model-len: 32768, max-num-batched-tokens: 4096, trust-remote-code: true,
        gpu-memory-utilization: 0.95, quantization: ascend, enable-chunked-prefill: true, enable-prefix-caching: true,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {
          multistream_overlap_shared_expert: true, enable_balance_scheduling: true,
          enable_flashcomm1: true},
        hf-overrides: {use_index_cache: true, index_topk_freq: 4},
        speculative-config: {num_speculative_tokens: 3, method: deepseek_mtp, enforce_eager: true}}
      env: &env1 {HCCL_OP_EXPANSION_MODE: AIV, HCCL_BUFFSIZE: 200, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
  - hardware: a2
    engine: vllm
    profile: long-context
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {dp: 2, tp: 8, ep: true}
      args: {
        quantization: ascend, seed: 1024, max-num-seqs: 2, max-model-len: 131072, max-num-batched-tokens: 4096,
        trust-remote-code: true, gpu-memory-utilization: 0.95, compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {
          multistream_overlap_shared_expert: true, enable_balance_scheduling: true,
          enable_flashcomm1: true},
        hf-overrides: {use_index_cache: true, index_topk_freq: 4},
        speculative-config: {num_speculative_tokens: 3, method: deepseek_mtp, enforce_eager: true}}
      env: *env1
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 16, ep: true}
      args: {
        seed: 1024, max-num-seqs: 16, max-model-len: 200000, max-num-batched-tokens: 4096, trust-remote-code: true,
        gpu-memory-utilization: 0.95, quantization: ascend, enable-chunked-prefill: true, enable-prefix-caching: true,
        additional-config: {
          multistream_overlap_shared_expert: true, enable_balance_scheduling: true,
          enable_flashcomm1: true},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        hf-overrides: {use_index_cache: true, index_topk_freq: 4},
        speculative-config: {num_speculative_tokens: 3, method: deepseek_mtp, enforce_eager: true}}
      env: *env1
