---
# Qwen3-235B-A22B with SGLang on A3: prefill on one server, decode across two, and the router on the first.
ascend:
  hosts:
    npu-01: {ansible_host: 192.0.2.11}
    npu-02: {ansible_host: 192.0.2.12}
    npu-03: {ansible_host: 192.0.2.13}
  vars:
    ascend_hardware: a3
    ascend_services:
      qwen:
        engine: sglang
        image: quay.io/ascend/sglang:v0.5.10-cann8.5.0-a3
        model: /data/Qwen3-235B-A22B-W8A8
        container: {privileged: true}
        parallel: {ep: true}
        args:
          quantization: modelslim
          context-length: 32768
          mem-fraction-static: 0.8
          moe-a2a-backend: deepep
          trust-remote-code: true
        env:
          HCCL_BUFFSIZE: 1536
        prefill:
          hosts: npu-01
          parallel: {tp: 16}
          args: {deepep-mode: normal, disable-radix-cache: true}
        decode:
          hosts: npu-02,npu-03
          parallel: {dp: 8, tp: 4}        # --tp-size 32, in 8 attention groups
          args: {deepep-mode: low_latency, max-running-requests: 256}
