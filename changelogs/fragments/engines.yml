---
major_changes:
  - >-
    ``kv_pool`` lets the replicas of a vLLM service share their KV cache.
  - >-
    vLLM runs on Ascend 950, and ``rank_table_findings`` reads version 2.0.
minor_changes:
  - >-
    ``task: transcription`` serves speech models.
  - >-
    The rules know vllm-ascend up to 0.35. For a newer release, their errors are only warnings.
  - >-
    The plan refuses more of what an engine refuses. That is quantisation that the release or chip cannot run,
    features that clash, unknown parsers and keys, an architecture that is newer than the image, and an image for
    another chip. All old finding codes stay.
  - >-
    Pasted scripts, MindIE's stock ``config.json`` and model configs with numbers as text are read.
  - >-
    Input has stated limits. A mistake that many services share is printed once.
bugfixes:
  - >-
    A hung MindIE is restarted. A vLLM that is compiling or asleep is not.
  - >-
    vLLM gets more shared memory, and replicas on one host no longer bind the same cores.
