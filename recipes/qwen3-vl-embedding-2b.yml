---
name: qwen3-vl-embedding-2b
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen3-VL-Embedding.md
model:
  ids: [Qwen/Qwen3-VL-Embedding-2B]
  quantisation: none
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      task: embed
      parallel: {tp: 1}
      args: {max-model-len: 1024}
  - hardware: a3
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      task: embed
      parallel: {tp: 1}
      args: {max-model-len: 1024}
  - hardware: "310p"
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-310p"
      task: embed
      parallel: {tp: 1}
      args: {
        compilation-config: {cudagraph_capture_sizes: [1024, 512]},
        additional-config: {ascend_compilation_config: {fuse_norm_quant: false}}, dtype: float16, max-model-len: 1024}
