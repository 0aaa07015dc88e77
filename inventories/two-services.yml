---
# One MindIE replica across two servers, and two vLLM replicas on half of a third.
ascend:
  children:
    rack1:
      hosts:
        npu-01: {ansible_host: 192.0.2.11, ascend_device_ips: 198.51.100.11-18}
        npu-02: {ansible_host: 192.0.2.12, ascend_device_ips: 198.51.100.21-28}
  hosts:
    npu-03: {ansible_host: 192.0.2.13}
  vars:
    ascend_hardware: a2
    ascend_services:
      deepseek:
        engine: mindie
        image: registry.example.com/mindie:2.3.0-800I-A2-py311-openeuler24.03-lts
        model: /data/DeepSeek-R1-W8A8
        hosts: rack1
        parallel: {dp: 2, tp: 8, moe_tp: 4, moe_ep: 4}
        args: {max-seq-len: 16384, npu-memory-fraction: 0.92}
      qwen:
        engine: vllm
        image: quay.io/ascend/vllm-ascend:v0.23.0
        model: /data/Qwen3-32B-W8A8
        hosts: npu-03
        devices: 0-3
        parallel: {tp: 2}
        args: --max-model-len 32768 --quantization ascend
