---
name: qwen3-asr-1.7b
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen3-ASR-1.7B.md
model:
  ids: [Qwen/Qwen3-ASR-1.7B]
  quantisation: none
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      task: transcription
      parallel: {tp: 1}
      args: {max-model-len: 4096, gpu-memory-utilization: 0.9, enforce-eager: true}
  - hardware: "310p"
    engine: vllm
    profile: throughput
    # The source also sets enable_npu_graph_ex, which this release refuses.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-310p"
      task: transcription
      parallel: {tp: 1}
      args: {
        gpu-memory-utilization: 0.9, dtype: float16, max-model-len: 4096,
        additional-config: {ascend_compilation_config: {fuse_norm_quant: false}},
        compilation-config: {cudagraph_mode: FULL_DECODE_ONLY, cudagraph_capture_sizes: [1, 4]}}
