---
bugfixes:
  - >-
    MindIE replicas on one host no longer meet on the same LCCL port, which could fail or hang their start. A running
    replica gets its own ports with its next change.
  - >-
    MindIE's torch backend no longer gets ``INF_NAN_MODE_ENABLE=0``, which torch_npu refuses on A2 and A3.
  - >-
    ``import_services.yml`` finds the config.json of a MindIE 3.0 that was installed as a wheel.
  - >-
    The firewall checks cover all hosts of a KV cache pool, and each replica tries to reach the pool's master.
