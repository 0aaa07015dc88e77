---
name: deepseek-ocr-2
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/DeepSeekOCR2.md
model:
  ids: [deepseek-ai/DeepSeek-OCR-2]
  quantisation: none
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    # The source lets clients name any file in the container, which is left out.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      parallel: {tp: 1}
      args: {
        trust-remote-code: true, max-model-len: 8192, no-enable-prefix-caching: true, gpu-memory-utilization: 0.8,
        additional-config: {
          weight_nz_mode: 0, enable_cpu_binding: true, multistream_overlap_shared_expert: true,
          ascend_compilation_config: {fuse_qknorm_rope: false}},
        mm-processor-cache-gb: 0}
      env: {PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True"}
