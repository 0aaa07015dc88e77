---
major_changes:
  - >-
    ``evaluate.yml`` asks a running service generated questions, and counts broken tool calls, broken JSON, lost turns
    and garbled text. It also takes your own requests.
  - >-
    ``benchmark.yml`` takes a ``target`` and a ``rate``, and finds how much one replica carries and how many replicas
    the rate needs. It replays a ``requests_file``, and measures embedding and reranking.
minor_changes:
  - >-
    The gate asks a small sample of the checks of ``evaluate.yml``, and compares the rates of the two versions. So it
    stops a version that breaks tool calls, and passes a weak model.
  - >-
    The benchmark file records the version and the number of replicas, and a comparison names what differs.
bugfixes:
  - An engine that gave the gate no answers, such as 503 to everything, no longer passes it.
  - The gate's questions to a slow or silent engine no longer keep other services waiting.
  - Comparing benchmarks of different numbers of replicas gives a warning.
