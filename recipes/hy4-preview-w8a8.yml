---
name: hy4-preview-w8a8
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Hy4-preview.md
model:
  ids: [Eco-Tech/Hy4-preview-w8a8]
  quantisation: w8a8
  # The size is the source's.
  weights_gib: 710
variants:
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:hy4-a3"
      engine_version: "0.23.0"
      parallel: {tp: 16, dp: 2, ep: true}
      args: {
        max-num-seqs: 256, max-model-len: 96000, max-num-batched-tokens: 1024, trust-remote-code: true,
        quantization: ascend, gpu-memory-utilization: 0.85, enable-prefix-caching: true, seed: 1024,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        speculative-config: {method: mtp, num_speculative_tokens: 3}, additional-config: {
          enable_mlapo: true,
          enable_fused_mc2: 1, ascend_compilation_config: {enable_npugraph_ex: true}}}
      env: {HCCL_BUFFSIZE: 128, HCCL_OP_EXPANSION_MODE: AIV, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
