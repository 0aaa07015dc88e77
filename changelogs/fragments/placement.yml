---
major_changes:
  - >-
    A service with ``replicas`` is placed on free devices, and what runs stays where it is. Behind a gateway or the
    endpoint, a single replica is updated or moved with no outage when devices are free.
  - >-
    ``rollback.yml`` pins a service to an earlier version. The service keeps today's places and secrets, and is still
    repaired, scaled and moved.
breaking_changes:
  - >-
    Every new version goes through the gate. For an update as before, set ``rollout.gate`` to ``false``.
  - >-
    ``rollback.yml`` needs the service in the inventory, and takes back only its version. To take back its places or its
    secrets, edit the inventory. A second rollback goes further back, so use ``ascend_to`` to return.
  - >-
    A tag that has moved no longer rolls a service. Change its ``revision``, or set ``pull`` to ``always``.
  - >-
    A run does not take away the only replica that serves, of a service that should have several. To let it, set
    ``ascend_allow_downtime=true``.
  - >-
    Replicas behind a gateway, routers and a KV cache pool's master move off a host in maintenance when there is room.
    To keep one where it is, allow it no other place with ``hosts`` or ``kv_pool.host``.
security_fixes:
  - >-
    Hosts no longer keep the secrets of earlier versions, and a rollback does not revive them. The first deploy deletes
    those that are there.
bugfixes:
  - >-
    Renaming a service that keeps its ``served_name`` is a rolling update. To prune the old service, ``ascend_only``
    needs only the new name.
  - >-
    While a host is away, an update leaves a replica serving even where ``max_unavailable`` would cover all the others.
    With ``--limit``, it counts the replicas that a gateway takes for down, and tries the KV cache pool's master first.
  - >-
    With several gateway hosts, a replica goes back into rotation at all of them, also when one is slower than the others.
  - >-
    A service on one host also keeps its history on a spare, so that a failover keeps its pin.
  - >-
    A replica that fails one request, or compiles, is asked again, and is replaced only within ``max_unavailable``.
  - >-
    ``restart.yml`` checks devices first, and starts only what has passed the gate.
  - >-
    New replicas get the build that the others run, even if its tag has moved.
  - >-
    The history keeps the last 10 verified versions, however many other runs came between.
