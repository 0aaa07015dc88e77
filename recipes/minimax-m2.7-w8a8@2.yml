---
name: minimax-m2.7-w8a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/MiniMax-M2.md
model:
  ids: [vllm-ascend/MiniMax-M2.7-w8a8-QuaRot]
  quantisation: w8a8
  # The shape is from the copy of MiniMaxAI/MiniMax-M2.7's config.json in ai-dynamo/aiconfigurator 095f58a. The size is
  # computed from the shape.
  weights_gib: 214
  config: {
    architectures: [MiniMaxM2ForCausalLM], model_type: minimax_m2, num_hidden_layers: 62, hidden_size: 3072,
    intermediate_size: 1536, num_attention_heads: 48, num_key_value_heads: 8, head_dim: 128, vocab_size: 200064,
    max_position_embeddings: 204800, num_local_experts: 256, num_experts_per_tok: 8}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    # The source also speculates with eagle3, which needs a second model and is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {tp: 8, ep: true}
      args: {
        trust-remote-code: true, quantization: ascend, max-num-seqs: 32, seed: 1024, max-num-batched-tokens: 32768,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}, gpu-memory-utilization: 0.85,
        additional-config: {enable_cpu_binding: true},
        model-loader-extra-config: {enable_multithread_load: true, num_threads: 16}}
      env: {HCCL_OP_EXPANSION_MODE: AIV, HCCL_BUFFSIZE: 512, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
  - hardware: a3
    engine: vllm
    profile: throughput
    # The source also speculates with eagle3, which needs a second model and is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {dp: 4, tp: 4, ep: true}
      args: {
        trust-remote-code: true, quantization: ascend, compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {
          scheduler_config: {enable_balance_scheduling: false}, enable_cpu_binding: true,
          enable_fused_mc2: 1, weight_nz_mode: 1},
        max-num-seqs: 48, max-model-len: 40690, max-num-batched-tokens: 16384,
        gpu-memory-utilization: 0.85}
      env: {HCCL_OP_EXPANSION_MODE: AIV, HCCL_BUFFSIZE: 1024, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
  - hardware: a3
    engine: vllm
    profile: prefill-decode
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/docs/source/tutorials/models/MiniMax-M2.md
    # The source also speculates with eagle3, which needs a second model and is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-a3"
      connector: MooncakeConnectorV1
      args: {
        max-model-len: 200000, max-num-batched-tokens: 16384, trust-remote-code: true, gpu-memory-utilization: 0.75,
        quantization: ascend, additional-config: {enable_cpu_binding: true},
        kv-transfer-config: {kv_connector_extra_config: {use_ascend_direct: true}}}
      env: {
        HCCL_OP_EXPANSION_MODE: AIV, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", OMP_NUM_THREADS: 1,
        TASK_QUEUE_ENABLE: 1, VLLM_ASCEND_ENABLE_FUSED_MC2: 1, PYTHONHASHSEED: 0}
      prefill:
        parallel: {dp: 2, tp: 8, ep: true}
        executor: external
        args: {max-num-seqs: 64, enforce-eager: true}
        env: {HCCL_BUFFSIZE: 1024, VLLM_ASCEND_ENABLE_FLASHCOMM1: 1}
      decode:
        parallel: {dp: 2, tp: 8, ep: true}
        executor: external
        args: {
          max-num-seqs: 16, no-enable-prefix-caching: true, async-scheduling: true,
          compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}}
        env: {HCCL_BUFFSIZE: 2048, VLLM_ASCEND_ENABLE_FLASHCOMM1: 0}
