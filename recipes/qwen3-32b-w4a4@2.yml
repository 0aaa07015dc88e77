---
name: qwen3-32b-w4a4
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen3-Dense.md
model:
  ids: [vllm-ascend/Qwen3-32B-W4A4]
  quantisation: w4a4
  # The shape is from the copy of Qwen/Qwen3-32B's config.json in ai-dynamo/aiconfigurator 095f58a. The size is computed
  # from the shape.
  weights_gib: 17.4
  config: {
    architectures: [Qwen3ForCausalLM], model_type: qwen3, num_hidden_layers: 64, hidden_size: 5120,
    intermediate_size: 25600, num_attention_heads: 64, num_key_value_heads: 8, head_dim: 128, vocab_size: 151936,
    max_position_embeddings: 40960}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {tp: 2}
      args: &args1 {
        max-model-len: 40960, max-num-batched-tokens: 16384, max-num-seqs: 64, trust-remote-code: true,
        gpu-memory-utilization: 0.9, quantization: ascend, compilation-config: {cudagraph_capture_sizes: [64]},
        additional-config: {ascend_compilation_config: {fuse_norm_quant: false}}}
      env: {HCCL_BUFFSIZE: 1024}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 2}
      args: *args1
      env: {HCCL_BUFFSIZE: 1024}
