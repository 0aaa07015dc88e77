---
name: qwen3.5-122b-a10b-w8a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/tests/e2e/weekly/single_node/configs/Qwen3.5-122B-A10B-W8A8-A3.yaml
model:
  ids: [Eco-Tech/Qwen3.5-122B-A10B-w8a8-mtp]
  quantisation: w8a8
  # The shape is from the copy of Qwen/Qwen3.5-122B-A10B's config.json in ai-dynamo/aiconfigurator 095f58a. The size is
  # computed from the shape.
  weights_gib: 113
  config: {
    architectures: [Qwen3_5MoeForConditionalGeneration], model_type: qwen3_5_moe,
    text_config: {
      model_type: qwen3_5_moe_text, num_hidden_layers: 48, hidden_size: 3072, num_attention_heads: 32,
      num_key_value_heads: 2, head_dim: 256, vocab_size: 248320, max_position_embeddings: 262144, num_experts: 256,
      num_experts_per_tok: 8, moe_intermediate_size: 1024, full_attention_interval: 4, linear_num_key_heads: 16,
      linear_num_value_heads: 64},
    vision_config: {num_heads: 16}}
variants:
  - hardware: a3
    engine: vllm
    profile: throughput
    published: {output_tokens_per_second: 400.183, input_tokens: 16384, output_tokens: 1024, concurrency: 24}
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-a3"
      parallel: {tp: 4, ep: true}
      args: {
        max-num-seqs: 128, gpu-memory-utilization: 0.9, no-enable-prefix-caching: true, trust-remote-code: true,
        quantization: ascend, mm-processor-cache-gb: 0,
        additional-config: {enable_cpu_binding: true, enable_shared_expert_dp: true}, api-server-count: 1,
        max-model-len: 18432, max-num-batched-tokens: 16384, compilation-config: {
          cudagraph_capture_sizes: [
            1, 4, 8, 12,
            16, 24, 32, 48, 56, 64, 72, 84, 96, 108, 112, 128, 160, 172, 196, 200, 212, 232, 256, 160, 172, 196, 200, 212,
            232, 256, 272, 288, 312, 328, 344, 360, 384, 400, 416, 432, 448, 480, 512],
          cudagraph_mode: FULL_DECODE_ONLY},
        speculative-config: {method: qwen3_5_mtp, num_speculative_tokens: 3, enforce_eager: true}}
      env: &env1 {
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_OP_EXPANSION_MODE: AIV, HCCL_BUFFSIZE: 1024,
        OMP_NUM_THREADS: 1, TASK_QUEUE_ENABLE: 1, VLLM_ASCEND_ENABLE_FUSED_MC2: 1, VLLM_ASCEND_ENABLE_FLASHCOMM1: 1}
  - hardware: a3
    engine: vllm
    profile: long-context
    published: {output_tokens_per_second: 114.1, input_tokens: 65536, output_tokens: 1024, concurrency: 8}
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-a3"
      parallel: {tp: 4, ep: true}
      args: {
        max-num-seqs: 128, gpu-memory-utilization: 0.9, no-enable-prefix-caching: true, trust-remote-code: true,
        quantization: ascend, mm-processor-cache-gb: 0,
        additional-config: {enable_cpu_binding: true, enable_shared_expert_dp: true}, api-server-count: 1,
        max-model-len: 67584, max-num-batched-tokens: 16384, compilation-config: {
          cudagraph_capture_sizes: [
            1, 4, 8, 12,
            16, 24, 32, 48, 56, 64, 72, 84, 96, 108, 112, 128, 160, 172, 196, 200, 212, 232, 256, 160, 172, 196, 200, 212,
            232, 256, 272, 288, 312, 328, 344, 360, 384, 400, 416, 432, 448, 480, 512],
          cudagraph_mode: FULL_DECODE_ONLY},
        speculative-config: {method: qwen3_5_mtp, num_speculative_tokens: 3, enforce_eager: true}}
      env: *env1
