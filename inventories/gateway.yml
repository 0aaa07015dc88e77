---
# Four replicas behind one URL, so that updates and maintenance lose no request.
ascend_gateway:
  hosts:
    gw-01: {ansible_host: 192.0.2.10}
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
        model: /data/Qwen3-32B-W8A8
        parallel: {tp: 4}
        args: --max-model-len 32768 --quantization ascend
        rollout: {max_unavailable: 25%, drain_timeout: 600}
        gateway:
          port: 9000
          api_keys: [replace-this-with-a-vault-value]
