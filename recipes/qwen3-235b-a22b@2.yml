---
name: qwen3-235b-a22b
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/tests/e2e/nightly/multi_node/internal_dp/config/Qwen3-235B-A22B-A2.yaml
model:
  ids: [Qwen/Qwen3-235B-A22B, Qwen/Qwen3-235B-A22B-Instruct-2507]
  quantisation: none
  # The shape is from the copy of Qwen/Qwen3-235B-A22B's config.json in ai-dynamo/aiconfigurator 095f58a. The size is
  # computed from the shape.
  weights_gib: 438
  config: {
    architectures: [Qwen3MoeForCausalLM], model_type: qwen3_moe, num_hidden_layers: 94, hidden_size: 4096,
    intermediate_size: 12288, num_attention_heads: 64, num_key_value_heads: 4, head_dim: 128, vocab_size: 151936,
    max_position_embeddings: 40960, num_experts: 128, num_experts_per_tok: 8, moe_intermediate_size: 1536}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1"
      parallel: {dp: 2, tp: 8, ep: true}
      args: {
        seed: 1024, max-num-seqs: 128, max-model-len: 40960, max-num-batched-tokens: 2048, trust-remote-code: true,
        gpu-memory-utilization: 0.9}
      env: {
        OMP_PROC_BIND: "false", OMP_NUM_THREADS: 1, HCCL_BUFFSIZE: 1024, NUMEXPR_MAX_THREADS: 128, TASK_QUEUE_ENABLE: 1,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
  - hardware: a2
    engine: mindie
    profile: throughput
    source: https://github.com/Ascend/MindIE-LLM/blob/8b4871a/docs/zh/user_guide/model_support_list.md
    service:
      image: "swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:3.0.0-800I-A2-py311-openeuler24.03-lts"
      parallel: {tp: 16}
  - hardware: a3
    engine: mindie
    profile: throughput
    source: https://github.com/Ascend/MindIE-LLM/blob/8b4871a/docs/zh/user_guide/model_support_list.md
    service:
      image: "swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:2.2.RC1-800I-A3-py311-openeuler24.03-lts"
      parallel: {tp: 16}
