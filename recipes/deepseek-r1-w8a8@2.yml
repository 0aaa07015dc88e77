---
name: deepseek-r1-w8a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/DeepSeek-R1.md
model:
  ids: [vllm-ascend/DeepSeek-R1-W8A8]
  quantisation: w8a8
  # The shape is from the copy of deepseek-ai/DeepSeek-R1's config.json in ai-dynamo/aiconfigurator 095f58a. The size is
  # computed from the shape.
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
        trust-remote-code: true, gpu-memory-utilization: 0.92,
        speculative-config: {num_speculative_tokens: 3, method: mtp},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {scheduler_config: {enable_balance_scheduling: true}}}
      env: {
        OMP_PROC_BIND: "false", OMP_NUM_THREADS: 1, HCCL_BUFFSIZE: 200,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_INTRA_PCIE_ENABLE: 1, HCCL_INTRA_ROCE_ENABLE: 0}
  - hardware: a2
    engine: mindie
    profile: throughput
    source: https://github.com/Ascend/MindIE-LLM/blob/8b4871a/examples/atb_models/examples/models/deepseek-r1/README.md
    # The source also cuts longer prompts short in silence (truncation), which is left out.
    service:
      image: "swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:3.0.0-800I-A2-py311-openeuler24.03-lts"
      parallel: {tp: 16}
      args: {
        max-seq-len: 10000, max-input-token-len: 2048, max-prefill-batch-size: 8, max-prefill-tokens: 2048,
        max-batch-size: 8, max-iter-times: 1024, npu-memory-fraction: 0.95}
      env: &env1 {HCCL_CONNECT_TIMEOUT: 7200, HCCL_EXEC_TIMEOUT: 0, OMP_NUM_THREADS: 1}
  - hardware: a2
    engine: mindie
    profile: prefill-decode
    source: https://github.com/Ascend/MindIE-Motor/blob/5dfb024/mindie_motor/src/example/deploy_scripts/user_config.json
    # The source also balances experts from a map file that you have to make, which is left out.
    service:
      image: "swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:3.0.0-800I-A2-py311-openeuler24.03-lts"
      args: {
        token-timeout: 60, max-seq-len: 2560, max-input-token-len: 2048, npu-memory-fraction: 0.92,
        enable-multi-token-prediction: true, max-prefill-tokens: 4096}
      env: {
        HCCL_RDMA_RETRY_CNT: 7, HCCL_RDMA_TIMEOUT: 18, HCCL_EXEC_TIMEOUT: 60,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", OMP_NUM_THREADS: 8, HCCL_CONNECT_TIMEOUT: 7200,
        DP_MOVE_UP_ENABLE: 1}
      prefill:
        parallel: {dp: 2, tp: 8, moe_tp: 4, moe_ep: 4}
        args: {
          max-link-num: 4096, max-prefill-batch-size: 16, models: {
            deepseekv2: {
              kv_cache_options: {enable_nz: true},
              ep_level: 1, enable_init_routing_cutoff: false, topk_scaling_factor: 1.0}}}
        env: {
          HCCL_BUFFSIZE: 120, HCCL_ALGO: "level0:NA;level1:pipeline", MINDIE_ASYNC_SCHEDULING_ENABLE: 0,
          HCCL_OP_EXPANSION_MODE: AIV}
      decode:
        parallel: {dp: 64, tp: 1, moe_tp: 1, moe_ep: 64}
        args: {
          max-link-num: 256, max-prefill-batch-size: 4, max-batch-size: 64, max-iter-times: 2048,
          max-queue-delay-microseconds: 5000, models: {
            deepseekv2: {
              kv_cache_options: {enable_nz: true}, ep_level: 2,
              parallel_options: {hccl_moe_ep_buffer: 1152, hccl_moe_tp_buffer: 64}, enable_mlapo_prefetch: true}}}
        env: {
          HCCL_BUFFSIZE: 512, DP_PARTITION_UP_ENABLE: 1, ATB_LAYER_INTERNAL_TENSOR_REUSE: 1, ATB_CONVERT_NCHW_TO_ND: 1,
          ATB_CONTEXT_WORKSPACE_SIZE: 0, ATB_LAUNCH_KERNEL_WITH_TILING: 1, ATB_LLM_ENABLE_AUTO_TRANSPOSE: 0,
          ATB_LLM_HCCL_ENABLE: 1, TASK_QUEUE_ENABLE: 1, INF_NAN_MODE_ENABLE: 0, MINDIE_ASYNC_SCHEDULING_ENABLE: 1}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {dp: 4, tp: 4, ep: true}
      args: *args1
      env: {HCCL_OP_EXPANSION_MODE: AIV, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
  - hardware: a3
    engine: mindie
    profile: throughput
    source: https://github.com/Ascend/MindIE-LLM/blob/8b4871a/examples/atb_models/examples/models/deepseek-r1/README.md
    # The source also cuts longer prompts short in silence (truncation), which is left out.
    service:
      image: "swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:2.2.RC1-800I-A3-py311-openeuler24.03-lts"
      parallel: {dp: 2, tp: 8, moe_tp: 4, moe_ep: 4}
      args: {
        max-seq-len: 10000, max-input-token-len: 2048, max-prefill-batch-size: 8, max-prefill-tokens: 2048,
        max-batch-size: 8, max-iter-times: 1024, npu-memory-fraction: 0.95, enable-multi-token-prediction: true}
      env: *env1
  - hardware: a3
    engine: vllm
    profile: prefill-decode
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/docs/source/tutorials/models/DeepSeek-V3.1.md
    prefill_per_decode: 2
    # DeepSeek-R1's guide refers to that of DeepSeek-V3.1 for prefill and decode.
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
  - hardware: a3
    engine: mindie
    profile: prefill-decode
    source: https://github.com/Ascend/MindIE-Motor/blob/5dfb024/mindie_motor/src/example/deploy_scripts/user_config_base_A3.json
    prefill_per_decode: 4
    service:
      image: "swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:2.2.RC1-800I-A3-py311-openeuler24.03-lts"
      args: {
        token-timeout: 60, max-seq-len: 4096, max-input-token-len: 2048, npu-memory-fraction: 0.92,
        enable-multi-token-prediction: true, max-prefill-tokens: 4096}
      env: {
        HCCL_RDMA_RETRY_CNT: 7, HCCL_RDMA_TIMEOUT: 18, HCCL_EXEC_TIMEOUT: 60, HCCL_OP_RETRY_ENABLE: "L0:0, L1:0, L2:0",
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", ATB_WORKSPACE_MEM_ALLOC_ALG_TYPE: 3, OMP_NUM_THREADS: 8,
        HCCL_CONNECT_TIMEOUT: 7200, DP_MOVE_UP_ENABLE: 1, HCCL_INTRA_PCIE_ENABLE: 0, HCCL_INTRA_ROCE_ENABLE: 0}
      prefill:
        parallel: {dp: 2, tp: 8, moe_tp: 1, moe_ep: 16}
        args: {
          max-link-num: 4096, max-prefill-batch-size: 16,
          models: {deepseekv2: {kv_cache_options: {enable_nz: true}, ep_level: 2}}}
        env: {HCCL_BUFFSIZE: 120, MINDIE_ASYNC_SCHEDULING_ENABLE: 0, HCCL_OP_EXPANSION_MODE: AIV}
      decode:
        parallel: {dp: 64, tp: 1, moe_tp: 1, moe_ep: 64}
        args: {
          max-link-num: 256, max-prefill-batch-size: 4, max-batch-size: 64, max-iter-times: 2048,
          max-queue-delay-microseconds: 5000, models: {
            deepseekv2: {
              kv_cache_options: {enable_nz: true}, ep_level: 2,
              parallel_options: {
                lm_head_local_tp: 16, o_proj_local_tp: 2, hccl_moe_ep_buffer: 4096,
                hccl_moe_tp_buffer: 64},
              enable_oproj_prefetch: true, enable_mlapo_prefetch: true}}}
        env: {
          HCCL_BUFFSIZE: 4096, DP_PARTITION_UP_ENABLE: 1, ATB_LAYER_INTERNAL_TENSOR_REUSE: 1, ATB_CONVERT_NCHW_TO_ND: 1,
          ATB_CONTEXT_WORKSPACE_SIZE: 0, ATB_LAUNCH_KERNEL_WITH_TILING: 1, ATB_LLM_ENABLE_AUTO_TRANSPOSE: 0,
          ATB_LLM_HCCL_ENABLE: 1, TASK_QUEUE_ENABLE: 1, INF_NAN_MODE_ENABLE: 0, MINDIE_ASYNC_SCHEDULING_ENABLE: 1}
  - hardware: a3
    engine: sglang
    profile: prefill-decode
    source: https://github.com/sgl-project/sglang/blob/0d04dc9/docs/platforms/ascend/ascend_npu_best_practice.md
    prefill_per_decode: 2
    published: {tpot_ms: 50, input_tokens: 3500, output_tokens: 1500, concurrency: 768}
    # The source's --load-balance-method decode_round_robin is left out: SGLang 0.5.10 already refuses it.
    service:
      image: "quay.io/ascend/sglang:v0.5.14-cann9.0.0-a3"
      container: {privileged: true}
      args: {
        trust-remote-code: true, quantization: modelslim, dtype: bfloat16, moe-a2a-backend: deepep,
        speculative-algorithm: NEXTN, speculative-eagle-topk: 1, context-length: 8192,
        disable-shared-experts-fusion: true}
      env: {
        SGLANG_SET_CPU_AFFINITY: 1, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", STREAMS_PER_DEVICE: 32,
        SGLANG_NPU_USE_MLAPO: 1, SGLANG_USE_FIA_NZ: 1}
      prefill:
        parallel: {dp: 2, tp: 8}
        args: {
          max-running-requests: 8, disable-radix-cache: true, chunked-prefill-size: -1, max-prefill-tokens: 28680,
          deepep-mode: normal, speculative-num-steps: 1, speculative-num-draft-tokens: 2, mem-fraction-static: 0.81,
          enable-attn-tp-input-scattered: true}
        env: {HCCL_BUFFSIZE: 1536, DEEP_NORMAL_MODE_USE_INT8_QUANT: 1, TASK_QUEUE_ENABLE: 2}
      decode:
        parallel: {dp: 32, tp: 1}
        args: {
          deepep-mode: low_latency, enable-dp-lm-head: true, watchdog-timeout: 9000, tokenizer-worker-num: 4,
          mem-fraction-static: 0.815, max-running-requests: 832, moe-dense-tp-size: 1,
          cuda-graph-bs: [12, 14, 16, 18, 20, 22, 24, 26], speculative-num-steps: 2, speculative-num-draft-tokens: 3}
        env: {
          SGLANG_ENABLE_OVERLAP_PLAN_STREAM: 1, SGLANG_ENABLE_SPEC_V2: 1, HCCL_BUFFSIZE: 650,
          SGLANG_DEEPEP_NUM_MAX_DISPATCH_TOKENS_PER_RANK: 78, TASK_QUEUE_ENABLE: 1, SGLANG_SCHEDULER_SKIP_ALL_GATHER: 1}
