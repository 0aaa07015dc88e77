---
name: deepseek-v4.1-flash-w8a8
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/DeepSeek-V4.1-Flash.md
model:
  ids: [Eco-Tech/DeepSeek-V4.1-Flash-w8a8]
  quantisation: w8a8
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    # The source names an image of its own. The notes of 0.30.0 name the model among those that it is for.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {tp: 8, dp: 4, ep: true}
      args: {
        max-model-len: 1048576, max-num-batched-tokens: 4096, max-num-seqs: 32, gpu-memory-utilization: 0.9,
        block-size: 128, tokenizer-mode: deepseek_v41, reasoning-parser: deepseek_v41, tool-call-parser: deepseek_v41,
        enable-auto-tool-choice: true, trust-remote-code: true,
        model-loader-extra-config: {enable_multithread_load: true, num_threads: 128}, safetensors-load-strategy: lazy,
        quantization: ascend, additional-config: {
          enable_cpu_binding: true,
          ascend_compilation_config: {enable_npugraph_ex: false, enable_static_kernel: false}},
        speculative-config: {method: dspark, num_speculative_tokens: 5, enforce_eager: true},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}}
      env: {VLLM_ENGINE_READY_TIMEOUT_S: 3600}
  - hardware: a3
    engine: vllm
    profile: throughput
    # The source names an image of its own. The notes of 0.30.0 name the model among those that it is for.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 4, dp: 4, ep: true}
      args: {
        max-model-len: 150000, max-num-batched-tokens: 8192, gpu-memory-utilization: 0.9, max-num-seqs: 32,
        tokenizer-mode: deepseek_v41, reasoning-parser: deepseek_v41, tool-call-parser: deepseek_v41,
        enable-auto-tool-choice: true, safetensors-load-strategy: lazy,
        model-loader-extra-config: {enable_multithread_load: true, num_threads: 128}, quantization: ascend,
        block-size: 128, compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}, async-scheduling: true,
        engram-config: {cpu_offload: true, dp_shared_memory: true},
        additional-config: {
          ascend_compilation_config: {enable_npugraph_ex: true, enable_static_kernel: false},
          enable_cpu_binding: true, enable_fused_mc2: 1, enable_dsa_cp: true, enable_flashcomm1: true,
          enable_shared_expert_dp: true}}
      env: {
        VLLM_USE_V2_MODEL_RUNNER: 0, VLLM_ENGINE_READY_TIMEOUT_S: 36000, HCCL_BUFFSIZE: 1024,
        HCCL_OP_EXPANSION_MODE: AIV}
