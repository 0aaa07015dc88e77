---
galaxy_info:
  author: The npufleet.ascend maintainers
  description: The loop in which the other roles call the hosts
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
