---
# Qwen3-235B-A22B across two A2 servers: one dp rank on each, with the experts spread over all 16 devices.
# vLLM needs no rank table, so the NPU addresses can be left out.
ascend:
  hosts:
    npu-01: {ansible_host: 192.0.2.11}
    npu-02: {ansible_host: 192.0.2.12}
  vars:
    ascend_hardware: a2
    ascend_services:
      qwen:
        engine: vllm
        image: quay.io/ascend/vllm-ascend:v0.23.0
        model: /data/Qwen3-235B-A22B
        parallel: {dp: 2, tp: 8, ep: true}
        args:
          max-model-len: 40960
          max-num-seqs: 128
          max-num-batched-tokens: 2048
          gpu-memory-utilization: 0.9
          trust-remote-code: true
        env:
          HCCL_BUFFSIZE: 1024
