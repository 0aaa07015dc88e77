---
name: qwen3.5-397b-a17b-w4a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/tests/e2e/nightly/single_node/models/configs/Qwen3.5-397B-A17B-w4a8-mtp-A2.yaml
model:
  ids: [Eco-Tech/Qwen3.5-397B-A17B-w4a8-mtp]
  quantisation: w4a8
  # The shape is from the copy of Qwen/Qwen3.5-397B-A17B's config.json in ai-dynamo/aiconfigurator 095f58a. The size is
  # computed from the shape.
  weights_gib: 188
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
    published: {output_tokens_per_second: 1040, input_tokens: 3500, output_tokens: 1500, concurrency: 64}
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1"
      parallel: {tp: 8, ep: true}
      args: {
        max-num-seqs: 128, quantization: ascend, max-model-len: 133120, max-num-batched-tokens: 16384,
        trust-remote-code: true, gpu-memory-utilization: 0.9, no-enable-prefix-caching: true,
        additional-config: {enable_cpu_binding: true, multistream_overlap_shared_expert: true},
        speculative-config: {method: qwen3_5_mtp, num_speculative_tokens: 3, enforce_eager: true},
        compilation-config: {
          cudagraph_capture_sizes: [
            1, 4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52, 56, 60, 64,
            68, 72, 76, 80, 84, 88, 92, 96, 100, 108, 112, 128, 160, 172, 196, 200, 212, 232, 256, 260, 288, 320, 360, 400],
          cudagraph_mode: FULL_DECODE_ONLY},
        mm-processor-cache-gb: 0}
      env: {
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_OP_EXPANSION_MODE: AIV, HCCL_BUFFSIZE: 1024,
        OMP_NUM_THREADS: 1, TASK_QUEUE_ENABLE: 1}
