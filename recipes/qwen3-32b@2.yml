---
name: qwen3-32b
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/tests/e2e/weekly/single_node/configs/Qwen3-32B.yaml
model:
  ids: [Qwen/Qwen3-32B]
  quantisation: none
  # The shape is from the copy of Qwen/Qwen3-32B's config.json in ai-dynamo/aiconfigurator 095f58a. The size is computed
  # from the shape.
  weights_gib: 61
  config: {
    architectures: [Qwen3ForCausalLM], model_type: qwen3, num_hidden_layers: 64, hidden_size: 5120,
    intermediate_size: 25600, num_attention_heads: 64, num_key_value_heads: 8, head_dim: 128, vocab_size: 151936,
    max_position_embeddings: 40960}
variants:
  - hardware: a2
    engine: mindie
    profile: throughput
    source: https://github.com/Ascend/MindIE-LLM/blob/8b4871a/docs/zh/user_guide/model_support_list.md
    service:
      image: "swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:3.0.0-800I-A2-py311-openeuler24.03-lts"
      parallel: {tp: 4}
  - hardware: a2
    engine: sglang
    profile: latency
    source: https://github.com/sgl-project/sglang/blob/0d04dc9/docs/platforms/ascend/ascend_npu_best_practice.md
    # The source also speculates with EAGLE3, which needs a second model and is left out.
    service:
      image: "quay.io/ascend/sglang:v0.5.14-cann9.0.0-910b"
      container: {privileged: true}
      parallel: {tp: 8}
      args: {
        trust-remote-code: true, disable-radix-cache: true, dtype: bfloat16, max-running-requests: 32,
        chunked-prefill-size: -1, max-prefill-tokens: 65536, mem-fraction-static: 0.72,
        cuda-graph-bs: [1, 4, 6, 12, 18, 24, 30, 32]}
      env: {
        SGLANG_SET_CPU_AFFINITY: 1, HCCL_BUFFSIZE: 400, HCCL_OP_EXPANSION_MODE: AIV,
        PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
  - hardware: a3
    engine: vllm
    profile: throughput
    # The source also sets enable_weight_nz_layout, which this release does not read.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-a3"
      parallel: {tp: 4}
      args: {
        no-enable-prefix-caching: true, max-model-len: 36864, max-num-batched-tokens: 36864, block-size: 128,
        trust-remote-code: true, gpu-memory-utilization: 0.9}
      env: {TASK_QUEUE_ENABLE: 1, OMP_PROC_BIND: "false", HCCL_OP_EXPANSION_MODE: AIV, PAGED_ATTENTION_MASK_LEN: 5500}
  - hardware: a3
    engine: mindie
    profile: throughput
    source: https://github.com/Ascend/MindIE-LLM/blob/8b4871a/docs/zh/user_guide/model_support_list.md
    service:
      image: "swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:2.2.RC1-800I-A3-py311-openeuler24.03-lts"
      parallel: {tp: 4}
  - hardware: a3
    engine: sglang
    profile: latency
    source: https://github.com/sgl-project/sglang/blob/0d04dc9/docs/platforms/ascend/ascend_npu_best_practice.md
    # The source also speculates with EAGLE3, which needs a second model and is left out.
    service:
      image: "quay.io/ascend/sglang:v0.5.14-cann9.0.0-a3"
      container: {privileged: true}
      parallel: {tp: 8}
      args: {
        trust-remote-code: true, disable-radix-cache: true, dtype: bfloat16, max-running-requests: 32,
        chunked-prefill-size: 24576, max-prefill-tokens: 65536, mem-fraction-static: 0.72,
        cuda-graph-bs: [8, 16, 24, 32]}
      env: {SGLANG_SET_CPU_AFFINITY: 1, HCCL_BUFFSIZE: 400, HCCL_OP_EXPANSION_MODE: AIV}
  - hardware: "310p"
    engine: mindie
    profile: throughput
    source: https://github.com/Ascend/MindIE-LLM/blob/8b4871a/docs/zh/user_guide/model_support_list.md
    service:
      image: "swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:3.0.0-300I-Duo-py311-openeuler24.03-lts"
      parallel: {tp: 4}
  - hardware: a2
    engine: vllm
    profile: throughput
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/docs/source/faqs.md
    # The source gives only the count of devices.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1"
      parallel: {tp: 4}
