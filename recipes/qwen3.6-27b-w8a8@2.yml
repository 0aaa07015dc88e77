---
name: qwen3.6-27b-w8a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen3.5-27B-Qwen3.6-27B.md
model:
  ids: [Eco-Tech/Qwen3.6-27B-w8a8]
  quantisation: w8a8
  # The shape is from the copy of nvidia/Qwen3.6-27B-NVFP4's config.json in ai-dynamo/aiconfigurator 095f58a. The size
  # is computed from the shape.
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
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {tp: 2}
      args: &args1 {
        seed: 1024, quantization: ascend, max-num-seqs: 32, max-model-len: 262144, max-num-batched-tokens: 16384,
        trust-remote-code: true, gpu-memory-utilization: 0.9, no-enable-prefix-caching: true,
        speculative-config: {method: qwen3_5_mtp, num_speculative_tokens: 3, enforce_eager: true},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}, additional-config: {enable_cpu_binding: true}}
      env: &env1 {PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_BUFFSIZE: 512}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 2}
      args: *args1
      env: *env1
  - hardware: "310p"
    engine: vllm
    profile: throughput
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/docs/source/tutorials/models/Qwen3.5-27B-Qwen3.6-27B.md
    # The source's text, not its command, asks for --quantization.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-310p"
      parallel: {tp: 4}
      args: {
        max-num-seqs: 128, max-model-len: 16384, trust-remote-code: true, gpu-memory-utilization: 0.9,
        mamba-ssm-cache-dtype: float16, dtype: float16,
        speculative-config: {method: qwen3_5_mtp, num_speculative_tokens: 1},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [2, 8]},
        additional-config: {ascend_compilation_config: {enable_npugraph_ex: false}}, quantization: ascend}
