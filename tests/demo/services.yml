---
ascend_services:
  deepseek:
    engine: mindie
    image: "{{ lab_images.mindie }}"
    model: "{{ lab_models.moe }}"
    hosts: npu-01,npu-02
    parallel: {dp: 2, tp: 8, moe_tp: 4, moe_ep: 4}
    args: {max-seq-len: 16384, npu-memory-fraction: 0.92}
  qwen:
    engine: vllm
    image: "{{ lab_images.vllm }}"
    model: "{{ lab_models.dense }}"
    hosts: npu-03,npu-04
    parallel: {dp: 2, tp: 8}
    args: --max-model-len 32768
