---
name: qwen3-8b
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/tests/e2e/models/configs/Qwen3-8B.yaml
model:
  ids: [Qwen/Qwen3-8B]
  quantisation: none
  # The shape is from the copy of Qwen/Qwen3-8B's config.json in ai-dynamo/aiconfigurator 095f58a. The size is computed
  # from the shape.
  weights_gib: 15.3
  config: {
    architectures: [Qwen3ForCausalLM], model_type: qwen3, num_hidden_layers: 36, hidden_size: 4096,
    intermediate_size: 12288, num_attention_heads: 32, num_key_value_heads: 8, head_dim: 128, vocab_size: 151936,
    max_position_embeddings: 40960}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0"
      parallel: {tp: 1}
      args: {max-model-len: 4096, gpu-memory-utilization: 0.8}
  - hardware: a2
    engine: mindie
    profile: throughput
    source: https://github.com/Ascend/MindIE-LLM/blob/8b4871a/docs/zh/user_guide/model_support_list.md
    service:
      image: "swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:3.0.0-800I-A2-py311-openeuler24.03-lts"
      parallel: {tp: 1}
  - hardware: a3
    engine: mindie
    profile: throughput
    source: https://github.com/Ascend/MindIE-LLM/blob/8b4871a/docs/zh/user_guide/model_support_list.md
    service:
      image: "swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:2.2.RC1-800I-A3-py311-openeuler24.03-lts"
      parallel: {tp: 2}
  - hardware: 310p
    engine: mindie
    profile: throughput
    source: https://github.com/Ascend/MindIE-LLM/blob/8b4871a/docs/zh/user_guide/model_support_list.md
    service:
      image: "swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:3.0.0-300I-Duo-py311-openeuler24.03-lts"
      parallel: {tp: 2}
  - hardware: a3
    engine: vllm
    profile: throughput
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/docs/source/tutorials/models/Qwen3-Dense.md
    # The source lists this model for A3, with no command. The values are those of the variant for A2.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0-a3"
      parallel: {tp: 1}
      args: {max-model-len: 4096, gpu-memory-utilization: 0.8}
