---
galaxy_info:
  author: The npufleet.ascend maintainers
  description: Collect tool output, logs and findings into one masked file
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
