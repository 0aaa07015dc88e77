---
galaxy_info:
  author: The npufleet.ascend maintainers
  description: Write Prometheus targets and alert rules for every replica and gateway
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
