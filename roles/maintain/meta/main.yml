---
galaxy_info:
  author: The npufleet.ascend maintainers
  description: The tasks of maintain.yml and driver.yml
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
