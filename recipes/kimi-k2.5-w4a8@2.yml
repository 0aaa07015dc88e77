---
name: kimi-k2.5-w4a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Kimi-K2.5.md
model:
  ids: [Eco-Tech/Kimi-K2.5-W4A8]
  quantisation: w4a8
  # The shape is from the copy of moonshotai/Kimi-K2.5's config.json in ai-dynamo/aiconfigurator 095f58a. The size is
  # computed from the shape.
  weights_gib: 485
  config: {
    architectures: [KimiK25ForConditionalGeneration], model_type: kimi_k25,
    text_config: {
      model_type: kimi_k2, num_hidden_layers: 61, hidden_size: 7168, intermediate_size: 18432, num_attention_heads: 64,
      num_key_value_heads: 64, vocab_size: 163840, max_position_embeddings: 262144, n_routed_experts: 384,
      n_shared_experts: 1, num_experts_per_tok: 8, moe_intermediate_size: 2048, first_k_dense_replace: 1,
      kv_lora_rank: 512, q_lora_rank: 1536, qk_nope_head_dim: 128, qk_rope_head_dim: 64, v_head_dim: 128}}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    # The source also speculates with eagle3, which needs a second model and is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {dp: 4, tp: 4, ep: true}
      args: {
        quantization: ascend, trust-remote-code: true, no-enable-prefix-caching: true, seed: 1024, max-num-seqs: 16,
        max-model-len: 32768, max-num-batched-tokens: 16384, gpu-memory-utilization: 0.9,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}, mm-encoder-tp-mode: data,
        additional-config: {scheduler_config: {enable_balance_scheduling: true}, enable_mlapo: true},
        enable-auto-tool-choice: true, tool-call-parser: kimi_k2, reasoning-parser: kimi_k2}
      env: {
        HCCL_INTRA_PCIE_ENABLE: 1, HCCL_INTRA_ROCE_ENABLE: 0, HCCL_OP_EXPANSION_MODE: AIV,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", OMP_PROC_BIND: "false", OMP_NUM_THREADS: 1,
        TASK_QUEUE_ENABLE: 1, HCCL_BUFFSIZE: 1024}
  - hardware: a3
    engine: vllm
    profile: throughput
    # The source also speculates with eagle3, which needs a second model and is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {dp: 4, tp: 4, ep: true}
      args: {
        quantization: ascend, trust-remote-code: true, no-enable-prefix-caching: true, seed: 1024, max-num-seqs: 64,
        max-model-len: 32768, max-num-batched-tokens: 16384, gpu-memory-utilization: 0.9,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}, mm-encoder-tp-mode: data,
        additional-config: {scheduler_config: {enable_balance_scheduling: true}, enable_mlapo: true},
        enable-auto-tool-choice: true, tool-call-parser: kimi_k2, reasoning-parser: kimi_k2}
      env: {
        HCCL_OP_EXPANSION_MODE: AIV, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", OMP_PROC_BIND: "false",
        OMP_NUM_THREADS: 1, TASK_QUEUE_ENABLE: 1, HCCL_BUFFSIZE: 800}
  - hardware: a3
    engine: vllm
    profile: prefill-decode
    prefill_per_decode: 2
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/docs/source/tutorials/models/Kimi-K2.5.md
    # The source also speculates with eagle3, which needs a second model and is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-a3"
      connector: MooncakeConnectorV1
      args: {
        seed: 1024, quantization: ascend, trust-remote-code: true, max-model-len: 32768, no-enable-prefix-caching: true}
      env: {
        VLLM_RPC_TIMEOUT: 3600000, VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS: 30000, HCCL_OP_EXPANSION_MODE: AIV,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", OMP_PROC_BIND: "false", OMP_NUM_THREADS: 1,
        TASK_QUEUE_ENABLE: 1}
      prefill:
        parallel: {dp: 2, tp: 8, ep: true}
        executor: external
        args: {
          max-num-seqs: 8, max-num-batched-tokens: 16384, gpu-memory-utilization: 0.8, enforce-eager: true,
          mm-encoder-tp-mode: data}
        env: {HCCL_BUFFSIZE: 256, VLLM_ASCEND_ENABLE_FLASHCOMM1: 1}
      decode:
        parallel: {dp: 32, tp: 1, ep: true}
        executor: external
        args: {
          max-num-seqs: 48, max-num-batched-tokens: 256, gpu-memory-utilization: 0.95,
          compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
          additional-config: {recompute_scheduler_enable: true, multistream_overlap_shared_expert: false}}
        env: {HCCL_BUFFSIZE: 1100, VLLM_ASCEND_ENABLE_MLAPO: 1}
