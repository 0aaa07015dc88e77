---
name: deepseek-v3.1-mxfp4
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/DeepSeek-V3.1.md
model:
  ids: [Eco-Tech/DeepSeek-V3.1-w4a4c8-mxfp4]
  quantisation: w4a4_mxfp4
  # The shape is from the copy of nvidia/DeepSeek-V3.1-NVFP4's config.json in ai-dynamo/aiconfigurator 095f58a. The size
  # is computed from the shape, with 4.25 bits for the experts and 8 for the rest.
  weights_gib: 341
  config: {
    architectures: [DeepseekV3ForCausalLM], model_type: deepseek_v3, num_hidden_layers: 61, hidden_size: 7168,
    intermediate_size: 18432, num_attention_heads: 128, num_key_value_heads: 128, vocab_size: 129280,
    max_position_embeddings: 163840, n_routed_experts: 256, n_shared_experts: 1, num_experts_per_tok: 8,
    moe_intermediate_size: 2048, first_k_dense_replace: 3, kv_lora_rank: 512, q_lora_rank: 1536, qk_nope_head_dim: 128,
    qk_rope_head_dim: 64, v_head_dim: 128, num_nextn_predict_layers: 1}
variants:
  - hardware: "950"
    engine: vllm
    profile: throughput
    # The guide names the release's image. The installation guide has its variant for this hardware.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a5"
      parallel: {tp: 8, ep: true}
      args: {
        max-model-len: 135168, max-num-batched-tokens: 16384, gpu-memory-utilization: 0.9, async-scheduling: true,
        max-num-seqs: 96, enable-prefix-caching: false, trust-remote-code: true, quantization: ascend,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        speculative-config: {num_speculative_tokens: 3, method: deepseek_mtp},
        additional-config: {
          enable_cpu_binding: true, multistream_overlap_shared_expert: true,
          enable_balance_scheduling: true, enable_mlapo: true}}
      env: {
        HCCL_BUFFSIZE: 512, HCCL_CONNECT_TIMEOUT: 600, HCCL_EXEC_TIMEOUT: 600, OMP_NUM_THREADS: 10,
        TASK_QUEUE_ENABLE: 1}
