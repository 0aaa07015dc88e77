---
name: qwen3.6-35b-a3b-w8a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen3.6-35B-A3B.md
model:
  ids: [Eco-Tech/Qwen3.6-35B-A3B-w8a8]
  quantisation: w8a8
  # The shape is from the copy of nvidia/Qwen3.6-35B-A3B-NVFP4's config.json in ai-dynamo/aiconfigurator 095f58a. The
  # size is computed from the shape.
  weights_gib: 33
  config: {
    architectures: [Qwen3_5MoeForConditionalGeneration], model_type: qwen3_5_moe,
    text_config: {
      model_type: qwen3_5_moe_text, num_hidden_layers: 40, hidden_size: 2048, num_attention_heads: 16,
      num_key_value_heads: 2, head_dim: 256, vocab_size: 248320, max_position_embeddings: 262144, num_experts: 256,
      num_experts_per_tok: 8, moe_intermediate_size: 512, full_attention_interval: 4, linear_num_key_heads: 16,
      linear_num_value_heads: 32},
    vision_config: {num_heads: 16}}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {tp: 2, ep: true}
      args: &args1 {
        seed: 1024, quantization: ascend, max-num-seqs: 128, max-model-len: 262144, max-num-batched-tokens: 16384,
        trust-remote-code: true, gpu-memory-utilization: 0.9, enable-prefix-caching: true,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {enable_cpu_binding: true, multistream_overlap_shared_expert: true}}
      env: &env1 {PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_OP_EXPANSION_MODE: AIV, HCCL_BUFFSIZE: 1024}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 2, ep: true}
      args: *args1
      env: *env1
  - hardware: "310p"
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-310p"
      parallel: {tp: 2}
      args: {
        gpu-memory-utilization: 0.9, max-num-seqs: 16, dtype: float16,
        additional-config: {ascend_compilation_config: {enable_npugraph_ex: false}},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [1, 8]}, quantization: ascend,
        max-model-len: 20480, no-enable-prefix-caching: true}
