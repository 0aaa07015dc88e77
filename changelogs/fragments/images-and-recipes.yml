---
major_changes:
  - >-
    Before anything is drained, the engine in the new image reads the planned command, in a container with no NPU and no
    network. Its refusal is the error ``image.refuses``. ``preflight.yml`` and check mode start that container too.
minor_changes:
  - >-
    An update reads the weights into the page cache before it drains a replica, where memory allows.
    ``ascend_read_ahead=false`` switches that off.
  - >-
    vLLM and SGLang keep their compile caches from one start to the next, and the summary says how long each phase took.
  - >-
    Every recipe with vLLM has a revision 2, on vllm-ascend 0.30.0.post2 or 0.23.0.post1. A bare name stays revision 1
    and now warns of that. Write ``NAME@2`` to move, or ``NAME@1`` to stay.
  - >-
    New recipes for DeepSeek-V4.1-Flash, DeepSeek-OCR-2, Gemma 4, GLM-5.3-Flash, Hy4, Kimi K3 and K3.1 Pro, MiniMax-M3 and
    M3.1-Flash, PaddleOCR-VL, Qwen3.8, Qwen4-35B-A3B, and Qwen3's Coder-30B, VL, VL embedding and reranker, Omni and ASR models.
bugfixes:
  - >-
    ``qwen3-32b``, ``qwen3-14b`` and ``qwen3-8b`` have a variant with vLLM on A2 and A3, and the plan suggests only a recipe
    that has the service's engine.
  - >-
    ``recipes.yml`` with a hardware, engine or profile in ``ascend_only`` lists only those variants.
  - >-
    MindIE replicas on one host no longer meet on the same LCCL port, which could fail or hang their start. A running
    replica gets its own ports with its next change.
  - >-
    MindIE's torch backend no longer gets ``INF_NAN_MODE_ENABLE=0``, which torch_npu refuses on A2 and A3.
  - >-
    ``import_services.yml`` finds the config.json of a MindIE 3.0 that was installed as a wheel.
  - >-
    The firewall checks cover all hosts of a KV cache pool, and each replica tries to reach the pool's master.
