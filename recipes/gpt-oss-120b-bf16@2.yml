---
name: gpt-oss-120b-bf16
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/gpt-oss-120b.md
model:
  ids: [unsloth/gpt-oss-120b-BF16]
  quantisation: none
  # The shape is from the copy of openai/gpt-oss-120b's config.json in ai-dynamo/aiconfigurator 095f58a. The size is
  # computed from the shape.
  weights_gib: 218
  config: {
    architectures: [GptOssForCausalLM], model_type: gpt_oss, num_hidden_layers: 36, hidden_size: 2880,
    intermediate_size: 2880, num_attention_heads: 64, num_key_value_heads: 8, head_dim: 64, vocab_size: 201088,
    max_position_embeddings: 131072, num_local_experts: 128, num_experts_per_tok: 4, sliding_window: 128}
# The source also sets TIKTOKEN_ENCODINGS_BASE to a directory with two vocabulary files, which hosts with no internet
# need. Only the inventory knows that directory, so the plan asks for it.
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {tp: 4, ep: true}
      args: &args1 {
        trust-remote-code: true, max-num-seqs: 4, gpu-memory-utilization: 0.9, max-model-len: 4096,
        max-num-batched-tokens: 4096,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [1, 2, 3, 4]}}
      env: &env1 {
        HCCL_OP_EXPANSION_MODE: AIV, HCCL_BUFFSIZE: 512, NPU_MEMORY_FRACTION: 0.95, OMP_PROC_BIND: "false",
        TASK_QUEUE_ENABLE: 1, OMP_NUM_THREADS: 1}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 4, ep: true}
      args: *args1
      env: *env1
