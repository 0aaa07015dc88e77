---
namespace: npufleet
name: ascend
version: 0.1.0
readme: README.md
authors:
  - The npufleet.ascend maintainers
description: Serve LLMs on Huawei Ascend servers with MindIE or vllm-ascend, from an inventory, with no Kubernetes and no agent.
license:
  - GPL-3.0-or-later
tags: [ascend, infrastructure, linux, llm, mindie, npu, vllm]
repository: ""
build_ignore:
  - ".*"
  - "*.tar.gz"
  - "*__pycache__"
  - Makefile
  - ascend-logs
  - context
  - playbooks/collections
  - pyproject.toml
  - tests
  - tools
