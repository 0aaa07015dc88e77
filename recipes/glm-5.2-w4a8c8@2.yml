---
name: glm-5.2-w4a8c8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/GLM5.2.md
model:
  ids: [Eco-Tech/GLM-5.2-w4a8c8]
  quantisation: w4a8
  # The shape is from the copy of zai-org/GLM-5.2's config.json in ai-dynamo/aiconfigurator 095f58a. The size is
  # computed from the shape.
  weights_gib: 356
  config: {
    architectures: [GlmMoeDsaForCausalLM], model_type: glm_moe_dsa, num_hidden_layers: 78, hidden_size: 6144,
    intermediate_size: 12288, num_attention_heads: 64, num_key_value_heads: 64, head_dim: 192, vocab_size: 154880,
    max_position_embeddings: 1048576, n_routed_experts: 256, n_shared_experts: 1, num_experts_per_tok: 8,
    moe_intermediate_size: 2048, first_k_dense_replace: 3, kv_lora_rank: 512, q_lora_rank: 2048, qk_nope_head_dim: 192,
    qk_rope_head_dim: 64, v_head_dim: 256, index_topk: 2048, index_head_dim: 128, num_nextn_predict_layers: 1}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {dp: 2, tp: 8, ep: true}
      args: {
        max-model-len: 40000, max-num-batched-tokens: 4096, seed: 1024, gpu-memory-utilization: 0.95,
        api-server-count: 1, max-num-seqs: 16, quantization: ascend, safetensors-load-strategy: prefetch,
        block-size: 128, additional-config: {multistream_overlap_shared_expert: true},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        speculative-config: {num_speculative_tokens: 5, method: deepseek_mtp, enforce_eager: true}}
      env: {
        HCCL_OP_EXPANSION_MODE: AIV, VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS: 3000,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {dp: 2, tp: 8, ep: true}
      args: {
        api-server-count: 1, seed: 1024, tool-call-parser: glm47, reasoning-parser: glm45,
        enable-auto-tool-choice: true, max-num-seqs: 12, max-model-len: 135000, max-num-batched-tokens: 8192,
        trust-remote-code: true, gpu-memory-utilization: 0.92, quantization: ascend,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}, additional-config: {
          enable_dsa_cp: true,
          enable_balance_scheduling: true, multistream_overlap_shared_expert: true, enable_flashcomm1: true,
          enable_fused_mc2: 0},
        speculative-config: {num_speculative_tokens: 3, method: deepseek_mtp, enforce_eager: true},
        attention-config.indexer_kv_dtype: int8}
      env: {HCCL_OP_EXPANSION_MODE: AIV, HCCL_BUFFSIZE: 200, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
  - hardware: a3
    engine: vllm
    profile: long-context
    # The source also sets fuse_muls_add, which this release refuses.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 16, dcp: 16, ep: true}
      args: {
        seed: 1024, max-model-len: 1024000, max-num-batched-tokens: 16384, gpu-memory-utilization: 0.8,
        api-server-count: 1, max-num-seqs: 32, cp-kv-cache-interleave-size: 128,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [4, 16, 128]},
        additional-config: {
          enable_flashcomm1: true, enable_dsa_cp: true,
          ascend_compilation_config: {enable_npugraph_ex: true, enable_static_kernel: false},
          multistream_overlap_shared_expert: true, enable_mc2_hierarchy_comm: false, enable_cpu_binding: true,
          recompute_scheduler_enable: false, weight_nz_mode: 1},
        speculative-config: {num_speculative_tokens: 3, method: deepseek_mtp, enforce_eager: true},
        quantization: ascend, safetensors-load-strategy: prefetch, kv-cache-dtype: int8,
        attention-config.indexer_kv_dtype: int8}
      env: {HCCL_OP_EXPANSION_MODE: AIV, HCCL_BUFFSIZE: 768, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
  - hardware: a3
    engine: vllm
    profile: prefill-decode
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/docs/source/tutorials/models/GLM5.2.md
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-a3"
      connector: MooncakeConnectorV1
      args: {
        seed: 1024, max-model-len: 133120, trust-remote-code: true, quantization: ascend, gpu-memory-utilization: 0.92,
        enable-auto-tool-choice: true, tool-call-parser: glm47, reasoning-parser: glm45,
        kv-transfer-config: {kv_connector_extra_config: {use_ascend_direct: true}}}
      env: {
        VLLM_ASCEND_ENABLE_FUSED_MC2: 1, HCCL_OP_EXPANSION_MODE: AIV, HCCL_TRANSFER_TIMEOUT: 600,
        HCCL_EXEC_TIMEOUT: 3600, HCCL_CONNECT_TIMEOUT: 3600, OMP_PROC_BIND: "false", OMP_NUM_THREADS: 1,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", ACL_OP_INIT_MODE: 1, ASCEND_A3_ENABLE: 1}
      prefill:
        parallel: {dp: 4, tp: 8, ep: true}
        executor: external
        args: {
          speculative-config: {num_speculative_tokens: 1, method: deepseek_mtp, enforce_eager: true},
          additional-config: {enable_dsa_cp: true, enable_sparse_li_c8: true}, max-num-batched-tokens: 8192,
          max-num-seqs: 64, enforce-eager: true}
        env: {HCCL_BUFFSIZE: 400, VLLM_ASCEND_ENABLE_FLASHCOMM1: 1}
      decode:
        parallel: {dp: 32, tp: 1, ep: true}
        executor: external
        args: {
          max-num-batched-tokens: 192, compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
          speculative-config: {num_speculative_tokens: 5, method: deepseek_mtp, enforce_eager: true},
          additional-config: {recompute_scheduler_enable: true, enable_sparse_li_c8: true}, max-num-seqs: 32,
          async-scheduling: true}
        env: {HCCL_BUFFSIZE: 256, TASK_QUEUE_ENABLE: 1}
