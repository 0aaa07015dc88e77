---
name: qwen3.8-2.4t-a95b-w4a8
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen3.8-2.4T-A95B.md
model:
  ids: [Eco-Tech/Qwen3.8-2.4T-A95B-w4a8]
  quantisation: w4a8
  # The size is the source's.
  weights_gib: 1239
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    # The source has a placeholder for the path of the tokenizer, which here is that of the model.
    service:
      image: "quay.io/ascend/vllm-ascend:qwen3.8-a2"
      parallel: {tp: 8, dp: 8, ep: true}
      args: {
        trust-remote-code: true, quantization: ascend, safetensors-load-strategy: lazy, enable-prefix-caching: true,
        max-model-len: 262144, max-num-seqs: 8, max-num-batched-tokens: 4096, gpu-memory-utilization: 0.92,
        speculative-config: {method: qwen3_5_mtp, num_speculative_tokens: 1},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {enable_cpu_binding: true, enable_fused_mc2: 1}}
      env: {
        VLLM_ENGINE_READY_TIMEOUT_S: 7200, VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS: 3000, HCCL_BUFFSIZE: 1024,
        HCCL_BUFFSIZE_EP: 2048, HCCL_CONNECT_TIMEOUT: 1800, HCCL_EXEC_TIMEOUT: 1800, HCCL_INTRA_PCIE_ENABLE: 1,
        HCCL_INTRA_ROCE_ENABLE: 0, HCCL_OP_EXPANSION_MODE: AIV, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True",
        TASK_QUEUE_ENABLE: 1, OMP_PROC_BIND: "false", OMP_NUM_THREADS: 1, OPENBLAS_NUM_THREADS: 1}
