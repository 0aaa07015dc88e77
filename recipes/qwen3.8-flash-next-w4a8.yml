---
name: qwen3.8-flash-next-w4a8
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.35.0rc1/docs/source/tutorials/models/Qwen3.8-Flash-Next.md
model:
  ids: [Eco-Tech/Qwen3.8-Flash-Next-w4a8]
  quantisation: w4a8
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.35.0rc1"
      parallel: {tp: 8, ep: true}
      args: {
        trust-remote-code: true, quantization: ascend, max-model-len: 131072, max-num-seqs: 8,
        max-num-batched-tokens: 4096, gpu-memory-utilization: 0.93, enable-prefix-caching: true, async-scheduling: true,
        enable-auto-tool-choice: true, tool-call-parser: qwen3_xml, reasoning-parser: qwen3,
        engram-config: {cpu_offload: true, dp_shared_memory: false},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        speculative-config: {method: qwen3_5_mtp, num_speculative_tokens: 3, enforce_eager: false},
        additional-config: {
          enable_cpu_binding: true, enable_shared_expert_dp: true, enable_fused_mc2: 0,
          enable_flashcomm1: true, multistream_overlap_shared_expert: true,
          ascend_compilation_config: {
            fuse_norm_quant: false, enable_npugraph_ex: true, enable_static_kernel: false,
            enable_super_kernel: false}}}
      env: {VLLM_USE_V2_MODEL_RUNNER: 1, VLLM_ENGINE_READY_TIMEOUT_S: 4800, HCCL_OP_EXPANSION_MODE: AIV}
