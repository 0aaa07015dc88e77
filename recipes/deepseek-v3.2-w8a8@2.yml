---
name: deepseek-v3.2-w8a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/DeepSeek-V3.2.md
model:
  ids: [vllm-ascend/DeepSeek-V3.2-W8A8, vllm-ascend/DeepSeek-V3.2-Exp-W8A8, Eco-Tech/DeepSeek-V3.2-w8a8-mtp-QuaRot]
  quantisation: w8a8
  # The shape is from the copy of deepseek-ai/DeepSeek-V3.2's config.json in ai-dynamo/aiconfigurator 095f58a. The size
  # is computed from the shape.
  weights_gib: 627
  config: {
    architectures: [DeepseekV32ForCausalLM], model_type: deepseek_v32, num_hidden_layers: 61, hidden_size: 7168,
    intermediate_size: 18432, num_attention_heads: 128, num_key_value_heads: 128, vocab_size: 129280,
    max_position_embeddings: 163840, n_routed_experts: 256, n_shared_experts: 1, num_experts_per_tok: 8,
    moe_intermediate_size: 2048, first_k_dense_replace: 3, kv_lora_rank: 512, q_lora_rank: 1536, qk_nope_head_dim: 128,
    qk_rope_head_dim: 64, v_head_dim: 128, index_topk: 2048, index_head_dim: 128, num_nextn_predict_layers: 1}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {dp: 2, tp: 8, ep: true}
      args: {
        quantization: ascend, seed: 1024, max-num-seqs: 16, max-model-len: 8192, max-num-batched-tokens: 4096,
        trust-remote-code: true, no-enable-prefix-caching: true, gpu-memory-utilization: 0.92,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [8, 16, 24, 32, 40, 48]},
        speculative-config: {num_speculative_tokens: 3, method: deepseek_mtp}, additional-config: {enable_mlapo: true}}
      env: {
        HCCL_OP_EXPANSION_MODE: AIV, OMP_PROC_BIND: "false", OMP_NUM_THREADS: 100, HCCL_BUFFSIZE: 200,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_CONNECT_TIMEOUT: 120, HCCL_INTRA_PCIE_ENABLE: 1,
        HCCL_INTRA_ROCE_ENABLE: 0}
  - hardware: a2
    engine: mindie
    profile: throughput
    source: https://github.com/Ascend/MindIE-LLM/blob/8b4871a/docs/zh/user_guide/models/deepseek/deepseek_v3.2.md
    service:
      image: "swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:3.0.0-800I-A2-py311-openeuler24.03-lts"
      parallel: {dp: 4, tp: 8, moe_tp: 1, moe_ep: 32}
      args: {
        max-seq-len: 32768, npu-memory-fraction: 0.92, enable-multi-token-prediction: true,
        multi-token-prediction-tokens: 2}
      env: {
        HCCL_ALGO: "level0:NA;level1:pipeline", MINDIE_ASYNC_SCHEDULING_ENABLE: 1, HCCL_CONNECT_TIMEOUT: 7200,
        HCCL_BUFFSIZE: 1050}
      mindie_config: {BackendConfig: {ModelDeployConfig: {ModelConfig: [{backendType: torch}]}}}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {dp: 2, tp: 8, ep: true}
      args: {
        quantization: ascend, seed: 1024, max-num-seqs: 16, max-model-len: 8192, max-num-batched-tokens: 4096,
        trust-remote-code: true, no-enable-prefix-caching: true, gpu-memory-utilization: 0.92,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        speculative-config: {num_speculative_tokens: 3, method: deepseek_mtp}, additional-config: {enable_mlapo: true}}
      env: {
        HCCL_OP_EXPANSION_MODE: AIV, OMP_PROC_BIND: "false", OMP_NUM_THREADS: 10, HCCL_BUFFSIZE: 200,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
  - hardware: a3
    engine: vllm
    profile: long-context
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/tests/e2e/weekly/single_node/configs/DeepSeek-V3.2-W8A8_A3_weekly.yaml
    published: {output_tokens_per_second: 220, input_tokens: 2048, output_tokens: 2048, concurrency: 32}
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-a3"
      parallel: {dp: 2, tp: 8, ep: true}
      args: {
        seed: 1024, max-model-len: 67000, max-num-batched-tokens: 4096, max-num-seqs: 8, trust-remote-code: true,
        quantization: ascend, gpu-memory-utilization: 0.95,
        compilation-config: {
          cudagraph_capture_sizes: [1, 2, 4, 8, 16, 24, 32, 40, 48],
          cudagraph_mode: FULL_DECODE_ONLY},
        no-enable-prefix-caching: true,
        speculative-config: {num_speculative_tokens: 3, method: deepseek_mtp}, reasoning-parser: deepseek_v3,
        tokenizer-mode: deepseek_v32, async-scheduling: true}
      env: {
        OMP_PROC_BIND: "false", OMP_NUM_THREADS: 1, HCCL_OP_EXPANSION_MODE: AIV,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_BUFFSIZE: 256, ASCEND_AGGREGATE_ENABLE: 1,
        ASCEND_TRANSPORT_PRINT: 1, ACL_OP_INIT_MODE: 1, ASCEND_A3_ENABLE: 1, VLLM_NIXL_ABORT_REQUEST_TIMEOUT: 300000,
        TASK_QUEUE_ENABLE: 1, VLLM_ASCEND_ENABLE_MLAPO: 1, VLLM_ASCEND_ENABLE_FLASHCOMM1: 1}
  - hardware: a3
    engine: vllm
    profile: prefill-decode
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/docs/source/tutorials/models/DeepSeek-V3.2.md
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-a3"
      connector: MooncakeConnectorV1
      args: {
        seed: 1024, max-model-len: 68000, trust-remote-code: true, quantization: ascend, no-enable-prefix-caching: true}
      env: {
        HCCL_OP_EXPANSION_MODE: AIV, OMP_PROC_BIND: "false", OMP_NUM_THREADS: 10,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_BUFFSIZE: 256, ASCEND_AGGREGATE_ENABLE: 1,
        ASCEND_TRANSPORT_PRINT: 1, ACL_OP_INIT_MODE: 1, ASCEND_A3_ENABLE: 1, VLLM_MOONCAKE_ABORT_REQUEST_TIMEOUT: 480}
      prefill:
        parallel: {dp: 2, tp: 16, ep: true}
        executor: external
        args: {
          speculative-config: {num_speculative_tokens: 1, method: deepseek_mtp}, max-num-batched-tokens: 32560,
          max-num-seqs: 64, gpu-memory-utilization: 0.82, enforce-eager: true,
          additional-config: {layer_sharding: [q_b_proj, o_proj], enable_dsa_cp: true}}
        env: {VLLM_ASCEND_ENABLE_FLASHCOMM1: 1}
      decode:
        parallel: {dp: 8, tp: 4, ep: true}
        executor: external
        args: {
          speculative-config: {num_speculative_tokens: 2, method: deepseek_mtp}, max-num-batched-tokens: 12,
          compilation-config: {cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [3, 6, 9, 12]},
          max-num-seqs: 4, gpu-memory-utilization: 0.95, additional-config: {recompute_scheduler_enable: true}}
        env: {TASK_QUEUE_ENABLE: 1}
