---
name: hy4-fp8
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.35.0rc1/docs/source/tutorials/models/Hy4.md
model:
  ids: [tencent/Hy4-FP8]
variants:
  - hardware: "950"
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:hy4-1120-a5-openeuler"
      engine_version: "0.30.0"
      parallel: {tp: 8, dp: 2, ep: true}
      args: {
        data-parallel-backend: mp, distributed-executor-backend: mp, quantization: compressed-tensors,
        safetensors-load-strategy: prefetch, max-num-seqs: 256, max-model-len: 163840, max-num-batched-tokens: 8192,
        gpu-memory-utilization: 0.9, enable-prefix-caching: true, enable-chunked-prefill: true, seed: 0,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}, speculative-config: {
          method: mtp,
          num_speculative_tokens: 5, draft_load_config: {}, draft_sample_method: probabilistic},
        additional-config: {
          weight_nz_mode: 1, sparse_kv_offload_config: {enabled: false}, enable_mlapo: true,
          enable_fused_mc2: 1, ascend_compilation_config: {enable_npugraph_ex: false}}}
      env: {
        VLLM_WORKER_MULTIPROC_METHOD: spawn, HCCL_BUFFSIZE: 1024, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True",
        VLLM_ENGINE_READY_TIMEOUT_S: 10800}
