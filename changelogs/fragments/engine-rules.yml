---
breaking_changes:
  - >-
    ``ASCEND_RT_VISIBLE_DEVICES`` in ``env`` or a pasted command now means ``devices``. If you set it to ids from 0
    and run several replicas on a host, remove it, or state ``devices`` or ``replicas``. No engine restarts for that.
minor_changes:
  - >-
    The plan knows the values of cache types, block sizes and the fields of vLLM's JSON flags by release, what each
    chip runs, and the builds and faults of which the vendor warns. It also checks the drafter, the quantisation and
    the parsers against the weights, and warns of experts that span super pods.
  - >-
    Up to vllm-ascend 0.16, a ModelSlim export gets ``--quantization ascend``.
  - >-
    For an exception that no signature knows, the cause says from the traceback what the engine was doing.
bugfixes:
  - >-
    A KV cache pool keeps the entries of different weights, images and sizes apart. It works with the A2 recipes that
    choose PCIe and with Kimi's linear attention, and uses huge pages where it can.
  - >-
    ``--enable-sleep-mode`` starts, containers on Ascend 950 get the host's libraries for the fabric, and routers and
    SGLang pass a web proxy by.
  - >-
    Pangu Pro MoE with ``ep`` on 310P is no longer refused, and dp on a dense model with prefill and decode is.
