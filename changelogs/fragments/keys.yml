---
minor_changes:
  - The manual's table of a service's keys says which part each key belongs to, and where else it may be given.
  - The schemas now know the keys under ``tls`` and ``router.container``.
