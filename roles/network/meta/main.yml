---
galaxy_info:
  author: The npufleet.ascend maintainers
  description: Set the NPU network from the inventory
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
