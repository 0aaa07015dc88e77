---
name: qwen3-14b
revision: 2
source: https://github.com/Ascend/MindIE-LLM/blob/8b4871a/docs/zh/user_guide/model_support_list.md
model:
  ids: [Qwen/Qwen3-14B]
  quantisation: none
  # The shape is from scripts/models/qwen3-14B.sh of THUDM/slime 624b824. The size is computed from the shape.
  weights_gib: 28
  config: {
    architectures: [Qwen3ForCausalLM], model_type: qwen3, num_hidden_layers: 40, hidden_size: 5120,
    intermediate_size: 17408, num_attention_heads: 40, num_key_value_heads: 8, vocab_size: 151936, head_dim: 128}
variants:
  - hardware: a2
    engine: mindie
    profile: throughput
    service:
      image: "swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:3.0.0-800I-A2-py311-openeuler24.03-lts"
      parallel: {tp: 2}
  - hardware: a3
    engine: mindie
    profile: throughput
    service:
      image: "swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:2.2.RC1-800I-A3-py311-openeuler24.03-lts"
      parallel: {tp: 2}
  - hardware: "310p"
    engine: mindie
    profile: throughput
    service:
      image: "swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:3.0.0-300I-Duo-py311-openeuler24.03-lts"
      parallel: {tp: 2}
  - hardware: a2
    engine: vllm
    profile: throughput
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen3-Dense.md
    # The source lists this model for this hardware, with no command. The count of devices is that of MindIE's variant
    # for A2.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {tp: 2}
  - hardware: a3
    engine: vllm
    profile: throughput
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen3-Dense.md
    # The source lists this model for this hardware, with no command. The count of devices is that of MindIE's variant
    # for A2.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 2}
