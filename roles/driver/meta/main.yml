---
galaxy_info:
  author: The npufleet.ascend maintainers
  description: Install or upgrade the NPU driver and firmware
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
