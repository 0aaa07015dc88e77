---
__driver_files:
  driver: "{{ ascend_driver.package }}"
  firmware: "{{ ascend_driver.firmware | default('', true) }}"
__driver_ignored: "{{ ascend_ignore_findings | default([], true) }}"
