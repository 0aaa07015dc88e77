---
minor_changes:
  - >-
    status.yml shows each replica's queue, and warns when a replica is overloaded.
  - >-
    health.yml names a link whose error counters grow, and a card whose PCIe link has lost lanes.
  - >-
    An idle container that maps a device is a warning, and no longer an error.
security_fixes:
  - >-
    Weights go between hosts over TLS, and both sides prove who they are.
  - >-
    No finding shows a key.
bugfixes:
  - >-
    A replica, router or gateway is no longer reported as not serving because our request waited in a long queue.
  - >-
    Podman, old and new Docker, SELinux and firewalld work as they are installed, or get a finding.
  - >-
    A broken download from Hugging Face goes on where it stopped, and keeps to the mirror.
