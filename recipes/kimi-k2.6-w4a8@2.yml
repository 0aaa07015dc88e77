---
name: kimi-k2.6-w4a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Kimi-K2.6.md
model:
  ids: [Eco-Tech/Kimi-K2.6-W4A8]
  quantisation: w4a8
  # The shape is from the copy of nvidia/Kimi-K2.6-NVFP4's config.json in ai-dynamo/aiconfigurator 095f58a. The size is
  # computed from the shape.
  weights_gib: 485
  config: {
    architectures: [KimiK25ForConditionalGeneration], model_type: kimi_k25,
    text_config: {
      model_type: deepseek_v3, num_hidden_layers: 61, hidden_size: 7168, intermediate_size: 18432,
      num_attention_heads: 64, num_key_value_heads: 64, vocab_size: 163840, max_position_embeddings: 262144,
      n_routed_experts: 384, n_shared_experts: 1, num_experts_per_tok: 8, moe_intermediate_size: 2048,
      first_k_dense_replace: 1, kv_lora_rank: 512, q_lora_rank: 1536, qk_nope_head_dim: 128, qk_rope_head_dim: 64,
      v_head_dim: 128}}
variants:
  - hardware: a3
    engine: vllm
    profile: throughput
    # The source also speculates with dflash, which needs a second model and is left out. The source also switches the
    # profiler on, which is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {dp: 4, tp: 4, ep: true}
      args: {
        quantization: ascend, trust-remote-code: true, no-enable-prefix-caching: true, max-num-seqs: 4,
        max-model-len: 34816, max-num-batched-tokens: 16384, gpu-memory-utilization: 0.87, seed: 42,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}, mm-processor-cache-gb: 0, mm-encoder-tp-mode: data,
        tool-call-parser: kimi_k2, reasoning-parser: kimi_k2,
        additional-config: {scheduler_config: {enable_balance_scheduling: false}, enable_mlapo: true}}
      env: {
        HCCL_OP_EXPANSION_MODE: AIV, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", OMP_PROC_BIND: "false",
        OMP_NUM_THREADS: 1, TASK_QUEUE_ENABLE: 1, HCCL_BUFFSIZE: 600}
