---
name: minimax-m2.5-w8a8
revision: 2
source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/tests/e2e/weekly/single_node/configs/MiniMax-M2.5-W8A8-A3.yaml
model:
  ids: [Eco-Tech/MiniMax-M2.5-w8a8-QuaRot]
  quantisation: w8a8
  # The shape is from the copy of MiniMaxAI/MiniMax-M2.5's config.json in ai-dynamo/aiconfigurator 095f58a. The size is
  # computed from the shape.
  weights_gib: 214
  config: {
    architectures: [MiniMaxM2ForCausalLM], model_type: minimax_m2, num_hidden_layers: 62, hidden_size: 3072,
    intermediate_size: 1536, num_attention_heads: 48, num_key_value_heads: 8, head_dim: 128, vocab_size: 200064,
    max_position_embeddings: 196608, num_local_experts: 256, num_experts_per_tok: 8}
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    source: https://github.com/vllm-project/vllm-ascend/blob/v0.23.0/tests/e2e/nightly/single_node/models/configs/MiniMax-M2.5-w8a8-QuaRot-A2.yaml
    # The source also speculates with eagle3, which needs a second model and is left out. Variables that the source
    # misspells as VLLM-ASCEND, so that nothing reads them, are left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1"
      parallel: {tp: 8, ep: true}
      args: {
        trust-remote-code: true, gpu-memory-utilization: 0.9, quantization: ascend,
        additional-config: {enable_cpu_binding: true},
        model-loader-extra-config: {enable_multithread_load: true, num_threads: 16}, enable-chunked-prefill: true,
        enable-prefix-caching: true, max-num-seqs: 100, max-model-len: 196608, seed: 1024, max-num-batched-tokens: 6144,
        enable-auto-tool-choice: true, tool-call-parser: minimax_m2, reasoning-parser: minimax_m2_append_think,
        enable-force-include-usage: true, compilation-config: {
          cudagraph_mode: FULL_DECODE_ONLY,
          cudagraph_capture_sizes: [4, 16, 40, 80, 160, 256, 400]}}
      env: {
        HCCL_BUFFSIZE: 512, HCCL_OP_EXPANSION_MODE: AIV, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True",
        VLLM_ASCEND_ENABLE_FLASHCOMM1: 1, OMP_NUM_THREADS: 1, TASK_QUEUE_ENABLE: 1, HCCL_INTRA_PCIE_ENABLE: 1,
        HCCL_INTRA_ROCE_ENABLE: 0, OMP_PROC_BIND: "false"}
  - hardware: a3
    engine: vllm
    profile: throughput
    published: {output_tokens_per_second: 730.0832, input_tokens: 3500, output_tokens: 1500, concurrency: 20}
    # Variables that the source misspells as VLLM-ASCEND, so that nothing reads them, are left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.23.0.post1-a3"
      parallel: {dp: 4, tp: 4, ep: true}
      args: {
        no-enable-prefix-caching: true, max-num-seqs: 128, max-model-len: 153600, max-num-batched-tokens: 16384,
        trust-remote-code: true, gpu-memory-utilization: 0.8, quantization: ascend,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}, additional-config: {enable_cpu_binding: true}}
      env: {
        HCCL_BUFFSIZE: 512, HCCL_OP_EXPANSION_MODE: AIV, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True",
        OMP_NUM_THREADS: 1, TASK_QUEUE_ENABLE: 1, VLLM_ASCEND_ENABLE_FLASHCOMM1: 1}
