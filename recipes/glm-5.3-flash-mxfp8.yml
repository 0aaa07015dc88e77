---
name: glm-5.3-flash-mxfp8
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/GLM5.3-Flash.md
model:
  ids: [Eco-Tech/GLM-5.3-Flash-w8a8-mxfp8]
  quantisation: w8a8
variants:
  - hardware: "950"
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a5"
      parallel: {tp: 8, ep: true}
      args: {
        seed: 1024, quantization: ascend, max-num-seqs: 32, max-model-len: 132096, max-num-batched-tokens: 8192,
        trust-remote-code: true, gpu-memory-utilization: 0.9, limit-mm-per-prompt: {image: 1, video: 0},
        compilation-config: {
          cudagraph_mode: FULL_DECODE_ONLY,
          cudagraph_capture_sizes: [1, 2, 4, 8, 16, 32, 64, 96, 128]},
        speculative-config: {num_speculative_tokens: 3, method: deepseek_mtp, enforce_eager: true}}
      env: {VLLM_USE_V2_MODEL_RUNNER: 0, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_BUFFSIZE: 1024}
