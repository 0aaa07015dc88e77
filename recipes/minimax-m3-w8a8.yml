---
name: minimax-m3-w8a8
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/MiniMax-M3.md
model:
  ids: [Eco-Tech/MiniMax-M3-w8a8-0626]
  quantisation: w8a8
variants:
  - hardware: a3
    engine: vllm
    profile: throughput
    # The source also speculates with a second model, which is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 4, dp: 4, ep: true}
      args: {
        trust-remote-code: true, quantization: ascend, max-model-len: 131072, api-server-count: 1,
        max-num-batched-tokens: 32768, long-prefill-token-threshold: 4096, max-num-seqs: 32,
        distributed-executor-backend: mp, gpu-memory-utilization: 0.92, reasoning-parser: minimax_m3,
        limit-mm-per-prompt: {image: 1, video: 0}, enable-chunked-prefill: true, enable-prefix-caching: true,
        additional-config: {
          enable_cpu_binding: true, enable_flashcomm1: true,
          ascend_compilation_config: {fuse_norm_quant: false}, multistream_overlap_shared_expert: true,
          enable_shared_expert_dp: true, weight_nz_mode: 2}}
      env: {HCCL_OP_EXPANSION_MODE: AIV, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
