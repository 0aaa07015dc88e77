---
namespace: npufleet
name: ascend
version: 0.3.0
readme: README.md
authors:
  - The npufleet.ascend maintainers
description: Serve LLMs on Huawei Ascend servers with MindIE, vLLM, SGLang or FastDeploy, with no Kubernetes and no agent.
license:
  - GPL-3.0-or-later
tags: [ascend, fastdeploy, infrastructure, linux, llm, mindie, npu, sglang, vllm]
# The project has no public address yet. This is the only place that names it.
repository: https://example.com/npufleet/ascend
build_ignore:
  - ".*"
  - "*.tar.gz"
  - "*__pycache__"
  - Makefile
  - changelogs/.plugin-cache.yaml
  - ascend-logs
  - ascend-monitoring
  - context
  - execution-environment.yml
  - playbooks/collections
  - pyproject.toml
  - tests
  - tools
