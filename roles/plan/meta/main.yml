---
galaxy_info:
  author: The npufleet.ascend maintainers
  description: Validate the inventory, compare it with the hosts, and decide the work
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
