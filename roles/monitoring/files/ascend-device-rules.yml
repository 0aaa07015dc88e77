---
# Written by npufleet.ascend, which overwrites any change.
# These read the vendor's npu-exporter. Without ascend_npu_exporter_port they have no targets, and never fire.
groups:
  - name: ascend-devices
    rules:
      - alert: AscendDeviceFaulty
        # The exporter says 1 for healthy, 0 for unhealthy and -1 for unknown.
        expr: min by (owner, host, id) (npu_chip_info_health_status{job="ascend-devices"}) < 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Device {{ $labels.id }} of {{ $labels.host }} is not healthy"
          description: health.yml gives the meaning of its fault codes, and what to do.

      - alert: AscendDeviceMemoryErrors
        expr: max by (owner, host, id) (npu_chip_info_hbm_ecc_double_bit_error_cnt{job="ascend-devices"}) > 0
        labels:
          severity: warning
        annotations:
          summary: "Device {{ $labels.id }} of {{ $labels.host }} has had memory errors that ECC could not correct"
          description: A reboot retires the pages. If more errors come, have the card repaired.

      - alert: AscendDeviceLinkDown
        # A host that works alone may have no cables, so only a link that has been up counts.
        expr: >-
          max by (owner, host, id) (npu_chip_info_link_status{job="ascend-devices"}) == 0
          and max by (owner, host, id) (max_over_time(npu_chip_info_link_status{job="ascend-devices"}[1d])) == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "The link of device {{ $labels.id }} of {{ $labels.host }} has gone down"
          description: Check its cable, optics and switch port. health.yml shows the optics.

      - alert: AscendDeviceExporterDown
        expr: min by (owner, host) (up{job="ascend-devices"}) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "npu-exporter does not answer on {{ $labels.host }}"
          description: Faults of this host's devices go unseen. The exporter must listen on the host's address.
