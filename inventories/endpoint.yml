---
# Two models behind one URL, http://192.0.2.10:8080/v1. Keep real keys in a vault.
ascend_gateway:
  hosts:
    gw-01: {ansible_host: 192.0.2.10}

ascend:
  hosts:
    npu-01: {ansible_host: 192.0.2.11}
    npu-02: {ansible_host: 192.0.2.12}
  vars:
    ascend_services:
      qwen: {recipe: qwen3-32b@2, model: /data/Qwen3-32B, hosts: npu-01}
      embedding:
        engine: vllm
        image: quay.io/ascend/vllm-ascend:v0.23.0
        model: /data/Qwen3-Embedding-8B
        task: embed
        hosts: npu-02
        parallel: {tp: 1}
    ascend_endpoint:
      models: {default-chat: qwen}
      teams:
        search: {keys: [change-me-1], models: [embedding, default-chat], max_concurrent: 32, requests_per_minute: 600}
        research: {keys: [change-me-2]}
