---
name: paddleocr-vl
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/PaddleOCR-VL.md
model:
  ids: [PaddlePaddle/PaddleOCR-VL]
  quantisation: none
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {tp: 1}
      args: {
        max-num-batched-tokens: 16384, trust-remote-code: true, no-enable-prefix-caching: true,
        mm-processor-cache-gb: 0, compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {enable_cpu_binding: true}}
      env: {TASK_QUEUE_ENABLE: 1, CPU_AFFINITY_CONF: 1, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
  - hardware: "310p"
    engine: vllm
    profile: throughput
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-310p"
      parallel: {tp: 1}
      args: {
        max-model-len: 16384, trust-remote-code: true, no-enable-prefix-caching: true, mm-processor-cache-gb: 0,
        dtype: float16, compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
        additional-config: {enable_cpu_binding: true}}
      env: {TASK_QUEUE_ENABLE: 1, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
