---
# DeepSeek-R1 on four A3 servers, after vllm-ascend's tutorial: two prefill replicas of one host each, and one decode
# replica across two. Clients call the router, on port 8000 of npu-01. The plan writes --kv-transfer-config.
ascend:
  children:
    prefill:
      hosts:
        npu-01: {ansible_host: 192.0.2.11}
        npu-02: {ansible_host: 192.0.2.12}
    decode:
      hosts:
        npu-03: {ansible_host: 192.0.2.13}
        npu-04: {ansible_host: 192.0.2.14}
  vars:
    ascend_hardware: a3
    ascend_services:
      deepseek:
        engine: vllm
        image: quay.io/ascend/vllm-ascend:v0.23.0-a3
        model: /data/DeepSeek-R1-W8A8
        connector: MooncakeConnectorV1
        args:
          max-model-len: 40000
          quantization: ascend
          trust-remote-code: true
          speculative-config: {method: deepseek_mtp, num_speculative_tokens: 1}
        prefill:
          hosts: prefill
          parallel: {dp: 2, tp: 8, ep: true}
          args:
            max-num-seqs: 8
            max-num-batched-tokens: 16384
            enforce-eager: true
        decode:
          hosts: decode
          parallel: {dp: 32, tp: 1, ep: true}
          executor: external
          args:
            max-num-seqs: 40
            max-num-batched-tokens: 256
            compilation-config: {cudagraph_mode: FULL_DECODE_ONLY}
            additional-config: {recompute_scheduler_enable: true}
          env:
            HCCL_BUFFSIZE: 600
