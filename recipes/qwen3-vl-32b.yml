---
name: qwen3-vl-32b
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen-VL-Dense.md
model:
  ids: [Qwen/Qwen3-VL-32B-Instruct]
  quantisation: none
  # The shape is from the copy of Qwen/Qwen3-VL-32B-Instruct's config.json in ai-dynamo/aiconfigurator 095f58a. The size
  # is computed from the shape.
  weights_gib: 61
  config: {
    architectures: [Qwen3VLForConditionalGeneration], model_type: qwen3_vl, num_hidden_layers: 64, hidden_size: 5120,
    intermediate_size: 25600, num_attention_heads: 64, num_key_value_heads: 8, head_dim: 128, vocab_size: 151936,
    max_position_embeddings: 262144}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    # The count of devices is from the source's table of weights.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {tp: 2}
      args: &args1 {
        dtype: bfloat16, no-enable-prefix-caching: true, trust-remote-code: true, max-num-seqs: 128,
        max-model-len: 32768, max-num-batched-tokens: 16384, gpu-memory-utilization: 0.91, async-scheduling: true,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [1, 2, 4, 8, 16, 32]},
        mm-processor-cache-gb: 0}
      env: &env1 {HCCL_OP_EXPANSION_MODE: AIV, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
  - hardware: a3
    engine: vllm
    profile: throughput
    # The count of devices is from the source's table of weights.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 2}
      args: *args1
      env: *env1
