---
name: qwen3-omni-30b-a3b-w8a8
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen3-Omni-30B-A3B-Thinking.md
model:
  quantised_from: Qwen/Qwen3-Omni-30B-A3B-Thinking
  quantisation: w8a8
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {tp: 4, ep: true}
      args: &args1 {
        trust-remote-code: true, max-num-seqs: 100, max-model-len: 40960, max-num-batched-tokens: 16384,
        quantization: ascend, distributed-executor-backend: mp, no-enable-prefix-caching: true,
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}, gpu-memory-utilization: 0.95,
        additional-config: {weight_nz_mode: 2}}
      env: &env1 {HCCL_BUFFSIZE: 1024, HCCL_OP_EXPANSION_MODE: AIV, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      parallel: {tp: 4, ep: true}
      args: *args1
      env: *env1
