---
name: deepseek-v4-pro-w4a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/DeepSeek-V4-Pro.md
model:
  ids: [Eco-Tech/DeepSeek-V4-Pro-w4a8-mtp]
  quantisation: w4a8
  # The shape is from the copy of deepseek-ai/DeepSeek-V4-Pro's config.json in ai-dynamo/aiconfigurator 095f58a. The
  # size is computed from the shape.
  weights_gib: 734
  config: {
    architectures: [DeepseekV4ForCausalLM], model_type: deepseek_v4, num_hidden_layers: 61, hidden_size: 7168,
    num_attention_heads: 128, num_key_value_heads: 1, head_dim: 512, vocab_size: 129280,
    max_position_embeddings: 1048576, n_routed_experts: 384, n_shared_experts: 1, num_experts_per_tok: 6,
    moe_intermediate_size: 3072, q_lora_rank: 1536, qk_rope_head_dim: 64, index_topk: 1024, index_head_dim: 128,
    num_nextn_predict_layers: 1, sliding_window: 128}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {dp: 4, tp: 8, ep: true}
      args: {
        max-model-len: 135000, max-num-batched-tokens: 4096, gpu-memory-utilization: 0.9, max-num-seqs: 16,
        quantization: ascend, no-enable-prefix-caching: true, tokenizer-mode: deepseek_v4,
        tool-call-parser: deepseek_v4, enable-auto-tool-choice: true, reasoning-parser: deepseek_v4, block-size: 128,
        speculative-config: {num_speculative_tokens: 1, method: mtp, enforce_eager: true},
        additional-config: {
          ascend_compilation_config: {enable_npugraph_ex: true, enable_static_kernel: false},
          enable_cpu_binding: true, enable_shared_expert_dp: true, enable_flashcomm1: true,
          multistream_overlap_shared_expert: true},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        model-loader-extra-config: {enable_multithread_load: true, num_threads: 128},
        attention-config.indexer_kv_dtype: int8}
      env: {
        HCCL_BUFFSIZE: 512, OMP_PROC_BIND: "false", OMP_NUM_THREADS: 10,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", ACL_OP_INIT_MODE: 1, VLLM_ENGINE_READY_TIMEOUT_S: 3600,
        HCCL_OP_EXPANSION_MODE: AIV, TASK_QUEUE_ENABLE: 1, HCCL_CONNECT_TIMEOUT: 7200, ASCEND_CONNECT_TIMEOUT: 10000,
        ASCEND_TRANSFER_TIMEOUT: 10000, VLLM_RPC_TIMEOUT: 1800000}
  - hardware: a2
    engine: vllm
    profile: prefill-decode
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/docs/source/tutorials/models/DeepSeek-V4-Pro.md
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1"
      connector: MooncakeHybridConnector
      args: {
        seed: 1024, max-model-len: 133072, no-disable-hybrid-kv-cache-manager: true, trust-remote-code: true,
        gpu-memory-utilization: 0.9, quantization: ascend, safetensors-load-strategy: prefetch,
        model-loader-extra-config: {enable_multithread_load: "true", num_threads: 128}, tokenizer-mode: deepseek_v4,
        tool-call-parser: deepseek_v4, enable-auto-tool-choice: true, reasoning-parser: deepseek_v4,
        no-enable-prefix-caching: true,
        speculative-config: {num_speculative_tokens: 1, method: mtp, enforce_eager: true}}
      env: {
        HCCL_OP_EXPANSION_MODE: AIV, TASK_QUEUE_ENABLE: 1, VLLM_RPC_TIMEOUT: 3600000,
        VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS: 30000, HCCL_EXEC_TIMEOUT: 204, HCCL_CONNECT_TIMEOUT: 1200,
        OMP_PROC_BIND: "false", OMP_NUM_THREADS: 10, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True",
        HCCL_BUFFSIZE: 1024}
      prefill:
        parallel: {dp: 4, tp: 8, ep: true}
        executor: external
        args: {
          max-num-batched-tokens: 4096, max-num-seqs: 16, enforce-eager: true,
          additional-config: {enable_cpu_binding: true, enable_shared_expert_dp: true, enable_dsa_cp: true}}
        env: {VLLM_ASCEND_ENABLE_FLASHCOMM1: 1}
      decode:
        parallel: {dp: 8, tp: 4, ep: true}
        executor: external
        args: {
          max-num-batched-tokens: 120, max-num-seqs: 60, async-scheduling: true, block-size: 128,
          compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
          additional-config: {
            ascend_compilation_config: {enable_npugraph_ex: true, enable_static_kernel: false},
            enable_cpu_binding: true, recompute_scheduler_enable: true}}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {dp: 2, tp: 16, ep: true}
      args: {
        max-model-len: 135000, max-num-batched-tokens: 4096, gpu-memory-utilization: 0.9, max-num-seqs: 32,
        quantization: ascend, block-size: 128, compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        tokenizer-mode: deepseek_v4, tool-call-parser: deepseek_v4, enable-auto-tool-choice: true,
        reasoning-parser: deepseek_v4,
        speculative-config: {num_speculative_tokens: 1, method: mtp, enforce_eager: true},
        additional-config: {
          ascend_compilation_config: {enable_npugraph_ex: true, enable_static_kernel: false},
          enable_cpu_binding: true, enable_flashcomm1: true, multistream_overlap_shared_expert: true},
        attention-config.indexer_kv_dtype: int8,
        model-loader-extra-config: {enable_multithread_load: true, num_threads: 128}}
      env: {
        HCCL_OP_EXPANSION_MODE: AIV, HCCL_BUFFSIZE: 2048, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True",
        OMP_PROC_BIND: "false", OMP_NUM_THREADS: 10, TASK_QUEUE_ENABLE: 1}
  - hardware: a3
    engine: vllm
    profile: prefill-decode
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/docs/source/tutorials/models/DeepSeek-V4-Pro.md
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-a3"
      connector: MooncakeHybridConnector
      args: {
        seed: 1024, max-model-len: 131072, no-disable-hybrid-kv-cache-manager: true, tokenizer-mode: deepseek_v4,
        tool-call-parser: deepseek_v4, enable-auto-tool-choice: true, reasoning-parser: deepseek_v4,
        safetensors-load-strategy: prefetch,
        model-loader-extra-config: {enable_multithread_load: "true", num_threads: 128}, trust-remote-code: true,
        quantization: ascend, block-size: 128,
        speculative-config: {num_speculative_tokens: 1, method: mtp, enforce_eager: true}}
      env: {
        HCCL_OP_EXPANSION_MODE: AIV, VLLM_RPC_TIMEOUT: 3600000, VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS: 30000,
        OMP_PROC_BIND: "false", OMP_NUM_THREADS: 10, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True",
        HCCL_BUFFSIZE: 1024, TASK_QUEUE_ENABLE: 1}
      prefill:
        parallel: {dp: 2, tp: 16, ep: true}
        executor: external
        args: {
          max-num-batched-tokens: 4096, max-num-seqs: 16, gpu-memory-utilization: 0.92, enforce-eager: true,
          additional-config: {enable_cpu_binding: true, enable_dsa_cp: true}}
        env: {
          HCCL_EXEC_TIMEOUT: 204, HCCL_CONNECT_TIMEOUT: 120, VLLM_ASCEND_ENABLE_FUSED_MC2: 1,
          VLLM_ASCEND_ENABLE_FLASHCOMM1: 1}
      decode:
        parallel: {dp: 16, tp: 2, ep: true}
        executor: external
        args: {
          max-num-batched-tokens: 120, max-num-seqs: 60, async-scheduling: true, no-enable-prefix-caching: true,
          gpu-memory-utilization: 0.9, compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
          additional-config: {
            ascend_compilation_config: {enable_npugraph_ex: true, enable_static_kernel: false},
            enable_cpu_binding: true, recompute_scheduler_enable: true}}
        env: {HCCL_EXEC_TIMEOUT: 2000, HCCL_CONNECT_TIMEOUT: 1200}
