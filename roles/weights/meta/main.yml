---
galaxy_info:
  author: The npufleet.ascend maintainers
  description: Bring weights to the hosts that lack them
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
