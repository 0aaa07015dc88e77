---
galaxy_info:
  author: The npufleet.ascend maintainers
  description: Run each service's HAProxy on the hosts of ascend_gateway
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
