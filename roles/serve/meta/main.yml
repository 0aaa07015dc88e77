---
galaxy_info:
  author: The npufleet.ascend maintainers
  description: Start, replace, stop or remove replicas
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
