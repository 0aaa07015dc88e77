---
minor_changes:
  - "``status.yml`` and ``deploy.yml`` name a faulty device, with the meaning of its fault codes and what to do.
    ``status.yml`` fails on a serious fault of a device that a replica holds."
  - A device's fault codes now decide whether ``device.health`` is an error. An ``Alarm`` whose codes the vendor calls harmless
    is a warning, and a ``Warning`` with a serious code is an error.
  - "The new playbook ``health.yml`` checks fault codes, memory errors, links, flaps and optics, pings across the NPU network,
    and compares drivers, firmware, TLS switches and host settings. ``ascend_load_test=true`` also measures the idle links."
  - "``discover.yml`` warns of a faulty device, a link that is down, and TLS switches that differ."
  - "``ascend_npu_exporter_port`` has ``monitoring.yml`` add the vendor's npu-exporter to the targets. Its alerts are in
    ``ascend-device-rules.yml``; if you run Prometheus with a configuration of your own, add that file to ``rule_files``."
  - The new role ``driver`` installs or upgrades the NPU driver and firmware with the vendor's installers, after checking what they need.
  - "The new playbook ``maintain.yml`` runs ``ascend_tasks`` on each host and reboots it with ``ascend_reboot=true``, with no outage.
    It stops at the first failure, and the same command goes on from there. ``driver.yml`` does the same with the role ``driver``."
