---
name: qwen3-235b-a22b-w8a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen3-235B-A22B.md
model:
  ids: [Modelers_Park/Qwen3-235B-A22B-w8a8]
  quantisation: w8a8
  # The shape is from the copy of Qwen/Qwen3-235B-A22B's config.json in ai-dynamo/aiconfigurator 095f58a. The size is
  # computed from the shape.
  weights_gib: 220
  config: {
    architectures: [Qwen3MoeForCausalLM], model_type: qwen3_moe, num_hidden_layers: 94, hidden_size: 4096,
    intermediate_size: 12288, num_attention_heads: 64, num_key_value_heads: 4, head_dim: 128, vocab_size: 151936,
    max_position_embeddings: 40960, num_experts: 128, num_experts_per_tok: 8, moe_intermediate_size: 1536}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {tp: 8, ep: true}
      args: {
        seed: 1024, quantization: ascend, max-num-seqs: 32, max-model-len: 131072, max-num-batched-tokens: 8096,
        trust-remote-code: true, gpu-memory-utilization: 0.95, hf-overrides: {
          rope_parameters: {
            rope_type: yarn,
            rope_theta: 1000000, factor: 4, original_max_position_embeddings: 32768}},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}}
      env: {PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_BUFFSIZE: 512}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {dp: 4, tp: 4, ep: true}
      args: {
        max-num-seqs: 128, max-model-len: 32768, max-num-batched-tokens: 16384, gpu-memory-utilization: 0.9,
        trust-remote-code: true, quantization: ascend, no-enable-prefix-caching: true,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {enable_cpu_binding: true, enable_fused_mc2: 1}}
      env: &env1 {HCCL_OP_EXPANSION_MODE: AIV, HCCL_BUFFSIZE: 1024, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
  - hardware: a3
    engine: vllm
    profile: latency
    # The source also speculates with eagle3, which needs a second model and is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 16, ep: true}
      args: {
        max-num-seqs: 128, max-model-len: 32768, max-num-batched-tokens: 16384, gpu-memory-utilization: 0.9,
        trust-remote-code: true, quantization: ascend, no-enable-prefix-caching: true,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}, additional-config: {enable_cpu_binding: true}}
      env: *env1
  - hardware: a3
    engine: vllm
    profile: long-context
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/docs/source/tutorials/models/Qwen3-235B-A22B.md
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-a3"
      parallel: {tp: 8, cp: 2, dcp: 2, ep: true}
      args: {
        cp-kv-cache-interleave-size: 128, max-num-seqs: 32, max-model-len: 135000, max-num-batched-tokens: 16384,
        gpu-memory-utilization: 0.85, trust-remote-code: true, quantization: ascend, no-enable-prefix-caching: true,
        hf-overrides: {
          rope_parameters: {
            rope_type: yarn, rope_theta: 1000000, factor: 4,
            original_max_position_embeddings: 131072}},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {enable_cpu_binding: true, enable_flashcomm1: true, enable_fused_mc2: 1}}
      env: {
        HCCL_OP_EXPANSION_MODE: AIV, HCCL_BUFFSIZE: 1024, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True",
        OMP_NUM_THREADS: 1, TASK_QUEUE_ENABLE: 1}
  - hardware: a3
    engine: vllm
    profile: prefill-decode
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/docs/source/tutorials/models/Qwen3-235B-A22B.md
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-a3"
      connector: MooncakeConnectorV1
      args: {
        max-model-len: 40960, trust-remote-code: true, gpu-memory-utilization: 0.9, quantization: ascend,
        no-enable-prefix-caching: true, kv-transfer-config: {kv_connector_extra_config: {use_ascend_direct: true}}}
      env: {
        HCCL_OP_EXPANSION_MODE: AIV, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", OMP_NUM_THREADS: 1,
        TASK_QUEUE_ENABLE: 1}
      prefill:
        parallel: {dp: 2, tp: 8, ep: true}
        executor: external
        args: {
          max-num-batched-tokens: 16384, max-num-seqs: 24, enforce-eager: true,
          additional-config: {enable_flashcomm1: true, enable_fused_mc2: 1}}
        env: {HCCL_BUFFSIZE: 512}
      decode:
        parallel: {dp: 8, tp: 4, ep: true}
        executor: external
        args: {
          max-num-batched-tokens: 512, max-num-seqs: 128, async-scheduling: true,
          compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
          additional-config: {enable_flashcomm1: true, enable_fused_mc2: 2}}
        env: {HCCL_BUFFSIZE: 1024}
