---
name: glm-5.3-flash-w8a8
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/GLM5.3-Flash.md
model:
  ids: [Eco-Tech/GLM-5.3-Flash-w8a8]
  quantisation: w8a8
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {tp: 8, dp: 2, ep: true}
      args: {
        max-model-len: 133120, seed: 1024, safetensors-load-strategy: prefetch, max-num-seqs: 32,
        max-num-batched-tokens: 8192, trust-remote-code: true, quantization: ascend,
        limit-mm-per-prompt: {image: 1, video: 0}, gpu-memory-utilization: 0.85,
        speculative-config: {num_speculative_tokens: 3, method: deepseek_mtp, enforce_eager: true},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [4, 8, 16, 32, 64, 96, 128]},
        api-server-count: 1}
      env: {
        VLLM_USE_V2_MODEL_RUNNER: 0, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_OP_EXPANSION_MODE: AIV,
        HCCL_BUFFSIZE: 1024, VLLM_RPC_TIMEOUT: 3600000, VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS: 3000,
        HCCL_EXEC_TIMEOUT: 3600, HCCL_CONNECT_TIMEOUT: 1200}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 16, ep: true}
      args: {
        max-model-len: 133120, seed: 1024, safetensors-load-strategy: prefetch, max-num-seqs: 32,
        max-num-batched-tokens: 8192, trust-remote-code: true, quantization: ascend,
        limit-mm-per-prompt: {image: 1, video: 0}, gpu-memory-utilization: 0.92,
        speculative-config: {num_speculative_tokens: 5, method: deepseek_mtp, enforce_eager: true},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {multistream_overlap_shared_expert: true}, api-server-count: 1}
      env: {
        VLLM_USE_V2_MODEL_RUNNER: 0, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True", HCCL_OP_EXPANSION_MODE: AIV,
        HCCL_BUFFSIZE: 400}
