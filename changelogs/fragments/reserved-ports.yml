---
bugfixes:
  - >-
    An outgoing connection could take a port of KV transfer or HCCL, and the engine then failed after its load. A run
    now reserves a container's ports in ``net.ipv4.ip_local_reserved_ports`` when it starts the container, and at each
    boot. A replica that runs already gets this at its next update, or with ``restart.yml``.
