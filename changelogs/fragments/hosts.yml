---
minor_changes:
  - >-
    An idle container that maps a device is a warning, and no longer an error.
security_fixes:
  - >-
    Weights go between hosts over TLS, and both sides prove who they are.
  - >-
    No finding shows a key.
bugfixes:
  - >-
    Podman, old and new Docker, SELinux and firewalld work as they are installed, or get a finding.
  - >-
    A broken download from Hugging Face goes on where it stopped, and keeps to the mirror.
