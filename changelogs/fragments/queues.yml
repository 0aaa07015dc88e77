---
minor_changes:
  - "``status.yml`` shows each replica's queue, and warns when a replica is overloaded."
  - "``health.yml`` names a link whose error counters grow, and a card whose PCIe link has lost lanes."
bugfixes:
  - A replica, router or gateway is no longer reported as not serving because our request waited in a long queue.
  - The gate also judges a prefill or decode replica that answers only through a router.
  - Under Podman, a gateway's old container no longer starts again beside the new container after a change of its image.
