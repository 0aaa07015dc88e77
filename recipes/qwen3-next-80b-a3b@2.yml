---
name: qwen3-next-80b-a3b
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen3-Next.md
model:
  ids: [Qwen/Qwen3-Next-80B-A3B-Instruct]
  quantisation: none
  # The shape is from scripts/models/qwen3-next-80B-A3B.sh of THUDM/slime 624b824. The size is computed from the shape.
  weights_gib: 147
  config: {
    model_type: qwen3_next, num_hidden_layers: 48, hidden_size: 2048, intermediate_size: 5120, num_attention_heads: 16,
    num_key_value_heads: 2, head_dim: 256, vocab_size: 151936, num_experts: 512, num_experts_per_tok: 10,
    moe_intermediate_size: 512}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {tp: 4}
      args: &args1 {
        max-model-len: 32768, gpu-memory-utilization: 0.8, max-num-batched-tokens: 4096,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 4}
      args: *args1
