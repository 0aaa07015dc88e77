---
name: deepseek-v3.1-w8a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/DeepSeek-V3.1.md
model:
  ids: [Eco-Tech/DeepSeek-V3.1-w8a8-mtp-QuaRot]
  quantisation: w8a8
  # The shape is from the copy of nvidia/DeepSeek-V3.1-NVFP4's config.json in ai-dynamo/aiconfigurator 095f58a. The size
  # is computed from the shape.
  weights_gib: 627
  config: {
    architectures: [DeepseekV3ForCausalLM], model_type: deepseek_v3, num_hidden_layers: 61, hidden_size: 7168,
    intermediate_size: 18432, num_attention_heads: 128, num_key_value_heads: 128, vocab_size: 129280,
    max_position_embeddings: 163840, n_routed_experts: 256, n_shared_experts: 1, num_experts_per_tok: 8,
    moe_intermediate_size: 2048, first_k_dense_replace: 3, kv_lora_rank: 512, q_lora_rank: 1536, qk_nope_head_dim: 128,
    qk_rope_head_dim: 64, v_head_dim: 128, num_nextn_predict_layers: 1}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {dp: 4, tp: 4, ep: true}
      args: &args1 {
        quantization: ascend, seed: 1024, max-num-seqs: 16, max-model-len: 16384, max-num-batched-tokens: 4096,
        trust-remote-code: true, no-enable-prefix-caching: true, gpu-memory-utilization: 0.92,
        speculative-config: {num_speculative_tokens: 3, method: mtp},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {scheduler_config: {enable_balance_scheduling: true}}}
      env: {
        OMP_PROC_BIND: "false", OMP_NUM_THREADS: 1, HCCL_BUFFSIZE: 200,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_INTRA_PCIE_ENABLE: 1, HCCL_INTRA_ROCE_ENABLE: 0}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {dp: 4, tp: 4, ep: true}
      args: *args1
      env: {HCCL_OP_EXPANSION_MODE: AIV, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
  - hardware: a3
    engine: vllm
    profile: prefill-decode
    prefill_per_decode: 2
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/docs/source/tutorials/models/DeepSeek-V3.1.md
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-a3"
      connector: MooncakeConnectorV1
      args: {
        seed: 1024, max-model-len: 65536, trust-remote-code: true, quantization: ascend, no-enable-prefix-caching: true,
        speculative-config: {num_speculative_tokens: 1, method: mtp}}
      env: {
        VLLM_RPC_TIMEOUT: 3600000, VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS: 30000, HCCL_EXEC_TIMEOUT: 204,
        HCCL_CONNECT_TIMEOUT: 120, OMP_PROC_BIND: "false", OMP_NUM_THREADS: 10,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", TASK_QUEUE_ENABLE: 1, HCCL_OP_EXPANSION_MODE: AIV}
      prefill:
        parallel: {dp: 2, tp: 8, ep: true}
        executor: external
        args: {max-num-batched-tokens: 16384, max-num-seqs: 8, enforce-eager: true, gpu-memory-utilization: 0.9}
        env: {HCCL_BUFFSIZE: 256, VLLM_ASCEND_ENABLE_FLASHCOMM1: 1}
      decode:
        parallel: {dp: 32, tp: 1, ep: true}
        executor: external
        args: {
          max-num-batched-tokens: 256, max-num-seqs: 28, gpu-memory-utilization: 0.92,
          compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}, additional-config: {
            recompute_scheduler_enable: true,
            multistream_overlap_shared_expert: true, finegrained_tp_config: {lmhead_tensor_parallel_size: 16}}}
        env: {HCCL_BUFFSIZE: 1100}
