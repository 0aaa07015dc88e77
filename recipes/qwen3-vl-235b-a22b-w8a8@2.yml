---
name: qwen3-vl-235b-a22b-w8a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen3-VL-235B-A22B-Instruct.md
model:
  ids: [Eco-Tech/Qwen3-VL-235B-A22B-Instruct-w8a8-QuaRot]
  quantisation: w8a8
  # The shape is from the copy of Qwen/Qwen3-VL-235B-A22B-Instruct's config.json in ai-dynamo/aiconfigurator 095f58a.
  # The size is computed from the shape.
  weights_gib: 220
  config: {
    architectures: [Qwen3VLMoeForConditionalGeneration], model_type: qwen3_vl_moe,
    text_config: {
      model_type: qwen3_vl_moe_text, num_hidden_layers: 94, hidden_size: 4096, intermediate_size: 12288,
      num_attention_heads: 64, num_key_value_heads: 4, head_dim: 128, vocab_size: 151936,
      max_position_embeddings: 262144, num_experts: 128, num_experts_per_tok: 8, moe_intermediate_size: 1536},
    vision_config: {num_heads: 16}}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {dp: 2, tp: 8, ep: true}
      args: {
        quantization: ascend, api-server-count: 2, seed: 1024, max-num-seqs: 16, max-model-len: 262144,
        max-num-batched-tokens: 4096, trust-remote-code: true, gpu-memory-utilization: 0.9,
        no-enable-prefix-caching: true, mm-processor-cache-gb: 0, limit-mm-per-prompt.image: 1,
        limit-mm-per-prompt.video: 0, compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {enable_cpu_binding: true}}
      env: {PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_BUFFSIZE: 1024, HCCL_OP_EXPANSION_MODE: AIV}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {dp: 4, tp: 4, ep: true}
      args: {
        quantization: ascend, seed: 1024, max-num-seqs: 32, max-model-len: 32768, max-num-batched-tokens: 16384,
        trust-remote-code: true, gpu-memory-utilization: 0.92, no-enable-prefix-caching: true, mm-processor-cache-gb: 0,
        limit-mm-per-prompt.image: 1, limit-mm-per-prompt.video: 0,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [1, 2, 4, 8, 16, 24, 32]},
        additional-config: {enable_fused_mc2: 1, scheduler_config: {enable_balance_scheduling: true}}}
      env: {PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_OP_EXPANSION_MODE: AIV, HCCL_BUFFSIZE: 1536}
