---
name: qwen3.5-397b-a17b-w8a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen3.5-397B-A17B.md
model:
  ids: [Eco-Tech/Qwen3.5-397B-A17B-w8a8-mtp]
  quantisation: w8a8
  # The shape is from the copy of Qwen/Qwen3.5-397B-A17B's config.json in ai-dynamo/aiconfigurator 095f58a. The size is
  # computed from the shape.
  weights_gib: 368
  config: {
    architectures: [Qwen3_5MoeForConditionalGeneration], model_type: qwen3_5_moe,
    text_config: {
      model_type: qwen3_5_moe_text, num_hidden_layers: 60, hidden_size: 4096, num_attention_heads: 32,
      num_key_value_heads: 2, head_dim: 256, vocab_size: 248320, max_position_embeddings: 262144, num_experts: 512,
      num_experts_per_tok: 10, moe_intermediate_size: 1024, full_attention_interval: 4, linear_num_key_heads: 16,
      linear_num_value_heads: 64},
    vision_config: {num_heads: 16}}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {dp: 2, tp: 8, ep: true}
      args: {
        api-server-count: 2, seed: 1024, max-num-seqs: 16, max-model-len: 32768, max-num-batched-tokens: 4096,
        trust-remote-code: true, gpu-memory-utilization: 0.9, no-enable-prefix-caching: true, quantization: ascend,
        speculative-config: {method: qwen3_5_mtp, num_speculative_tokens: 3},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {enable_cpu_binding: true, multistream_overlap_shared_expert: true}}
      env: {PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_BUFFSIZE: 1024}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 16, ep: true}
      args: {
        seed: 1024, quantization: ascend, max-num-seqs: 128, max-model-len: 133000, max-num-batched-tokens: 16384,
        trust-remote-code: true, gpu-memory-utilization: 0.9, enable-prefix-caching: true,
        speculative-config: {method: qwen3_5_mtp, num_speculative_tokens: 3, enforce_eager: true},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {enable_cpu_binding: true, enable_fused_mc2: 1}}
      env: {PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_OP_EXPANSION_MODE: AIV, HCCL_BUFFSIZE: 1024}
  - hardware: a3
    engine: vllm
    profile: long-context
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/tests/e2e/weekly/single_node/configs/Qwen3.5-397B-A17B-W8A8-mtp-A3_weekly.yaml
    published: {output_tokens_per_second: 335.95, input_tokens: 131072, output_tokens: 1024, concurrency: 20}
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-a3"
      parallel: {tp: 16, ep: true}
      args: {
        max-num-seqs: 128, quantization: ascend, max-num-batched-tokens: 16384, trust-remote-code: true,
        gpu-memory-utilization: 0.9, additional-config: {enable_cpu_binding: true}, mm-processor-cache-gb: 0,
        safetensors-load-strategy: lazy, enable-prefix-caching: true,
        speculative-config: {method: qwen3_5_mtp, num_speculative_tokens: 3, enforce_eager: true},
        compilation-config: {
          cudagraph_capture_sizes: [
            1, 4, 8, 12, 16, 24, 32, 48, 56, 64, 72, 84, 96, 108, 112, 128,
            160, 172, 196, 200, 212, 232, 256, 272, 288, 312, 328, 344, 360, 384, 400, 416, 432, 448, 480, 512],
          cudagraph_mode: FULL_DECODE_ONLY},
        max-model-len: 133120}
      env: {
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_OP_EXPANSION_MODE: AIV, HCCL_BUFFSIZE: 1024,
        OMP_NUM_THREADS: 1, TASK_QUEUE_ENABLE: 1, VLLM_ASCEND_ENABLE_FUSED_MC2: 0, VLLM_ENGINE_READY_TIMEOUT_S: 3000,
        VLLM_RPC_TIMEOUT: 600}
  - hardware: a3
    engine: vllm
    profile: prefill-decode
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/docs/source/tutorials/models/Qwen3.5-397B-A17B.md
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-a3"
      connector: MooncakeLayerwiseConnector
      args: {
        no-enable-prefix-caching: true, api-server-count: 1, seed: 1024, max-model-len: 16384, trust-remote-code: true,
        quantization: ascend, no-disable-hybrid-kv-cache-manager: true}
      env: {
        VLLM_ENGINE_READY_TIMEOUT_S: 30000, VLLM_MOONCAKE_ABORT_REQUEST_TIMEOUT: 480, HCCL_BUFFSIZE: 1536,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", TASK_QUEUE_ENABLE: 1, HCCL_OP_EXPANSION_MODE: AIV}
      prefill:
        parallel: {tp: 16, ep: true}
        args: {
          max-num-seqs: 64, max-num-batched-tokens: 4096,
          speculative-config: {method: qwen3_5_mtp, num_speculative_tokens: 3, enforce_eager: true},
          additional-config: {enable_cpu_binding: true}, gpu-memory-utilization: 0.9, enforce-eager: true}
      decode:
        parallel: {tp: 16, ep: true}
        args: {
          max-num-seqs: 32, max-num-batched-tokens: 128,
          speculative-config: {method: qwen3_5_mtp, num_speculative_tokens: 3},
          additional-config: {recompute_scheduler_enable: true, enable_cpu_binding: true},
          compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}, gpu-memory-utilization: 0.96}
