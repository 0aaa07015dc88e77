---
ascend_services:
  deepseek:
    recipe: deepseek-r1-w8a8@2
    model: /data/DeepSeek-R1-W8A8
    replicas: 1
  qwen:
    recipe: qwen3-32b@2
    engine: vllm
    model: /data/Qwen3-32B
    replicas: 2
  embed:
    recipe: qwen3-embedding-8b@2
    model: /data/Qwen3-Embedding-8B
    replicas: 2
