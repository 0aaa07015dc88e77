---
# Four services on five servers: prefill/decode on A3, replicas behind a gateway, and two small models that share a
# device. One device is disabled. The picture in the README is this inventory's report.
ascend_gateway:
  hosts:
    gw-01: {ansible_host: 192.0.2.10}
ascend:
  children:
    a3:
      hosts:
        npu-01: {ansible_host: 192.0.2.11}
        npu-02: {ansible_host: 192.0.2.12}
        npu-03: {ansible_host: 192.0.2.13}
      vars:
        ascend_hardware: a3
    a2:
      hosts:
        npu-04: {ansible_host: 192.0.2.14}
        npu-05: {ansible_host: 192.0.2.15, ascend_devices_disabled: [7]}
      vars:
        ascend_hardware: a2
  vars:
    ascend_services:
      deepseek:
        engine: vllm
        image: quay.io/ascend/vllm-ascend:v0.23.0-a3
        model: /data/DeepSeek-R1-W8A8
        weights_gib: 650
        args: {max-model-len: 40000, quantization: ascend, trust-remote-code: true}
        gateway: {port: 9000}
        prefill:
          hosts: npu-01
          parallel: {dp: 2, tp: 8, ep: true}
        decode:
          hosts: npu-02,npu-03
          parallel: {dp: 4, tp: 8, ep: true}
      qwen:
        engine: vllm
        image: quay.io/ascend/vllm-ascend:v0.23.0
        model: /data/Qwen3-32B
        weights_gib: 61
        hosts: a2
        replicas: 3
        parallel: {tp: 4}
        args: {max-model-len: 32768}
        gateway: {port: 9001}
      embed:
        engine: vllm
        image: quay.io/ascend/vllm-ascend:v0.23.0
        model: /data/Qwen3-Embedding-8B
        weights_gib: 15
        task: embed
        hosts: npu-05
        devices: [4]
        share_devices: true
        container: {privileged: true}
        port: 8100
        args: {gpu-memory-utilization: 0.45}
      rerank:
        engine: vllm
        image: quay.io/ascend/vllm-ascend:v0.23.0
        model: /data/bge-reranker-v2-m3
        weights_gib: 2.2
        task: rerank
        hosts: npu-05
        devices: [4]
        share_devices: true
        container: {privileged: true}
        port: 8101
        args: {gpu-memory-utilization: 0.2}
