---
galaxy_info:
  author: The npufleet.ascend maintainers
  description: Write an inventory of the live hosts
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
