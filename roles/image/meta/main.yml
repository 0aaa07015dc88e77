---
galaxy_info:
  author: The npufleet.ascend maintainers
  description: Pull or load the images that the plan needs
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
