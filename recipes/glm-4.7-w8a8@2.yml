---
name: glm-4.7-w8a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/GLM4.x.md
model:
  ids: [Eco-Tech/GLM-4.7-W8A8-floatmtp]
  quantisation: w8a8
  # The shape is from scripts/models/glm4.5-355B-A32B.sh of THUDM/slime 624b824, which it uses for GLM-4.7. The size is
  # computed from the shape.
  weights_gib: 330
  config: {
    model_type: glm4_moe, num_hidden_layers: 92, hidden_size: 5120, intermediate_size: 12288, num_attention_heads: 96,
    num_key_value_heads: 8, head_dim: 128, vocab_size: 151552, n_routed_experts: 160, n_shared_experts: 1,
    num_experts_per_tok: 8, moe_intermediate_size: 1536, first_k_dense_replace: 3}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    # The source also sets VLLM_ASCEND_ENABLE_TOPK_OPTIMIZE, which this release does not read.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {dp: 2, tp: 8, ep: true}
      args: {
        seed: 1024, max-model-len: 140000, max-num-batched-tokens: 8192, max-num-seqs: 16, quantization: ascend,
        trust-remote-code: true, gpu-memory-utilization: 0.9, enable-auto-tool-choice: true, reasoning-parser: glm45,
        tool-call-parser: glm47, speculative-config: {num_speculative_tokens: 3, method: mtp, enforce_eager: true},
        compilation-config: {
          cudagraph_capture_sizes: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512],
          cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {
          enable_shared_expert_dp: true,
          ascend_fusion_config: {fusion_ops_gmmswigluquant: false}, scheduler_config: {enable_balance_scheduling: true}}}
      env: &env1 {
        HCCL_BUFFSIZE: 512, OMP_PROC_BIND: "false", OMP_NUM_THREADS: 1,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_OP_EXPANSION_MODE: AIV}
  - hardware: a3
    engine: vllm
    profile: throughput
    # The source also sets VLLM_ASCEND_ENABLE_TOPK_OPTIMIZE, which this release does not read.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {dp: 2, tp: 8, ep: true}
      args: {
        seed: 1024, max-model-len: 133000, max-num-batched-tokens: 8192, max-num-seqs: 16, quantization: ascend,
        trust-remote-code: true, gpu-memory-utilization: 0.9,
        speculative-config: {num_speculative_tokens: 3, method: mtp, enforce_eager: true},
        compilation-config: {
          cudagraph_capture_sizes: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512],
          cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {
          enable_shared_expert_dp: true,
          ascend_fusion_config: {fusion_ops_gmmswigluquant: false}, scheduler_config: {enable_balance_scheduling: true}}}
      env: *env1
  - hardware: a3
    engine: vllm
    profile: prefill-decode
    prefill_per_decode: 2
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/docs/source/tutorials/models/GLM4.x.md
    # The source also sets VLLM_ASCEND_ENABLE_TOPK_OPTIMIZE, which this release does not read.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-a3"
      connector: MooncakeConnectorV1
      args: {
        seed: 1024, max-model-len: 133000, trust-remote-code: true, gpu-memory-utilization: 0.9, quantization: ascend}
      env: {
        HCCL_OP_EXPANSION_MODE: AIV, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", OMP_PROC_BIND: "false",
        OMP_NUM_THREADS: 1, ASCEND_AGGREGATE_ENABLE: 1, ASCEND_TRANSPORT_PRINT: 1, ACL_OP_INIT_MODE: 1,
        ASCEND_A3_ENABLE: 1}
      prefill:
        parallel: {dp: 2, tp: 8, ep: true}
        executor: external
        args: {
          max-num-batched-tokens: 8192, max-num-seqs: 64, enforce-eager: true,
          speculative-config: {num_speculative_tokens: 1, method: mtp, enforce_eager: true},
          additional-config: {enable_shared_expert_dp: true, ascend_fusion_config: {fusion_ops_gmmswigluquant: false}}}
        env: {HCCL_BUFFSIZE: 256}
      decode:
        parallel: {dp: 8, tp: 4, ep: true}
        executor: external
        args: {
          max-num-batched-tokens: 128, max-num-seqs: 4,
          speculative-config: {num_speculative_tokens: 3, method: mtp, enforce_eager: true},
          compilation-config: {
            cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [
              1, 2, 4, 6, 8, 10, 12, 14,
              16, 18, 20, 24, 26, 28, 30, 32, 64, 128, 256, 512]},
          additional-config: {
            recompute_scheduler_enable: true,
            enable_shared_expert_dp: true, ascend_fusion_config: {fusion_ops_gmmswigluquant: false}}}
        env: {
          HCCL_BUFFSIZE: 512, VLLM_MOONCAKE_ABORT_REQUEST_TIMEOUT: 480, TASK_QUEUE_ENABLE: 1,
          VLLM_ASCEND_ENABLE_FUSED_MC2: 1}
