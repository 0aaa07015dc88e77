---
name: qwen3-30b-a3b
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/tests/e2e/models/configs/Qwen3-30B-A3B.yaml
model:
  ids: [Qwen/Qwen3-30B-A3B, Qwen/Qwen3-30B-A3B-Instruct-2507]
  quantisation: none
  # The shape is from the copy of Qwen/Qwen3-30B-A3B's config.json in ai-dynamo/aiconfigurator 095f58a. The size is
  # computed from the shape.
  weights_gib: 57
  config: {
    architectures: [Qwen3MoeForCausalLM], model_type: qwen3_moe, num_hidden_layers: 48, hidden_size: 2048,
    intermediate_size: 6144, num_attention_heads: 32, num_key_value_heads: 4, head_dim: 128, vocab_size: 151936,
    max_position_embeddings: 40960, num_experts: 128, num_experts_per_tok: 8, moe_intermediate_size: 768}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1"
      parallel: {tp: 2, ep: true}
      args: {max-model-len: 4096, gpu-memory-utilization: 0.6}
  - hardware: a2
    engine: mindie
    profile: throughput
    source: https://github.com/Ascend/MindIE-LLM/blob/8b4871a/docs/zh/user_guide/model_support_list.md
    service:
      image: "swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:3.0.0-800I-A2-py311-openeuler24.03-lts"
      parallel: {tp: 4}
  - hardware: a3
    engine: mindie
    profile: throughput
    source: https://github.com/Ascend/MindIE-LLM/blob/8b4871a/docs/zh/user_guide/model_support_list.md
    service:
      image: "swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:2.2.RC1-800I-A3-py311-openeuler24.03-lts"
      parallel: {tp: 4}
  - hardware: "310p"
    engine: mindie
    profile: throughput
    source: https://github.com/Ascend/MindIE-LLM/blob/8b4871a/docs/zh/user_guide/model_support_list.md
    service:
      image: "swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:3.0.0-300I-Duo-py311-openeuler24.03-lts"
      parallel: {tp: 4}
