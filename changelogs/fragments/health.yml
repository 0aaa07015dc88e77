---
minor_changes:
  - "``status.yml`` and ``deploy.yml`` name a faulty device, with the meaning of its fault codes and what to do.
    ``status.yml`` fails on a serious fault of a device that a replica holds."
  - A device's fault codes now decide whether ``device.health`` is an error. An ``Alarm`` whose codes the vendor calls harmless
    is a warning, and a ``Warning`` with a serious code is an error.
