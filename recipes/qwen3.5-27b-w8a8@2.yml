---
name: qwen3.5-27b-w8a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/tests/e2e/nightly/single_node/models/configs/Qwen3.5-27B-w8a8-A2.yaml
model:
  ids: [Eco-Tech/Qwen3.5-27B-w8a8-mtp]
  quantisation: w8a8
  # The shape is from the copy of Qwen/Qwen3.5-27B's config.json in ai-dynamo/aiconfigurator 095f58a. The size is
  # computed from the shape.
  weights_gib: 25
  config: {
    architectures: [Qwen3_5ForConditionalGeneration], model_type: qwen3_5,
    text_config: {
      model_type: qwen3_5_text, num_hidden_layers: 64, hidden_size: 5120, intermediate_size: 17408,
      num_attention_heads: 24, num_key_value_heads: 4, head_dim: 256, vocab_size: 248320,
      max_position_embeddings: 262144, full_attention_interval: 4, linear_num_key_heads: 16, linear_num_value_heads: 48},
    vision_config: {num_heads: 16}}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    published: {output_tokens_per_second: 604, input_tokens: 3500, output_tokens: 1500, concurrency: 32}
    # The source also sets enable_weight_nz_layout, VLLM_ASCEND_ENABLE_PREFETCH_MLP and
    # VLLM_ASCEND_ENABLE_DENSE_OPTIMIZE, which this release does not read.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1"
      parallel: {tp: 2}
      args: {
        max-num-seqs: 128, quantization: ascend, max-model-len: 262144, max-num-batched-tokens: 8192,
        trust-remote-code: true, gpu-memory-utilization: 0.95, additional-config: {enable_cpu_binding: true},
        speculative-config: {method: qwen3_5_mtp, num_speculative_tokens: 3, enforce_eager: true},
        compilation-config: {
          cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [
            4, 8, 12, 16, 20, 24, 28, 32,
            36, 40, 44, 48, 52, 56, 60, 64, 68, 72, 76, 80, 84, 88, 92, 96, 100, 104, 108, 112, 116, 120, 124, 128, 132,
            136, 140, 144]},
        mm-processor-cache-gb: 0, mm-processor-cache-type: shm}
      env: {
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_BUFFSIZE: 1024, HCCL_OP_EXPANSION_MODE: AIV,
        OMP_NUM_THREADS: 1, TASK_QUEUE_ENABLE: 1, VLLM_ASCEND_ENABLE_NZ: 1, VLLM_ASCEND_ENABLE_FUSED_MC2: 1}
  - hardware: a3
    engine: vllm
    profile: throughput
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/tests/e2e/nightly/single_node/models/configs/Qwen3.5-27B-w8a8-A3.yaml
    published: {output_tokens_per_second: 610.22, input_tokens: 3500, output_tokens: 1500, concurrency: 35}
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-a3"
      parallel: {tp: 2}
      args: {
        max-num-seqs: 128, quantization: ascend, max-model-len: 196608, max-num-batched-tokens: 16384,
        trust-remote-code: true, async-scheduling: true, gpu-memory-utilization: 0.9,
        additional-config: {enable_cpu_binding: true},
        speculative-config: {method: qwen3_5_mtp, num_speculative_tokens: 3, enforce_eager: true},
        compilation-config: {
          cudagraph_capture_sizes: [
            1, 4, 8, 12, 16, 24, 32, 48, 56, 64, 72, 84, 96, 108, 112, 128,
            160, 172, 196, 200, 212, 232, 256, 272, 288, 312, 328, 344, 360, 384, 400, 416, 432, 448, 480, 512],
          cudagraph_mode: FULL_DECODE_ONLY},
        mm-processor-cache-gb: 0}
      env: {
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_BUFFSIZE: 1024, HCCL_OP_EXPANSION_MODE: AIV,
        OMP_NUM_THREADS: 1, TASK_QUEUE_ENABLE: 1}
