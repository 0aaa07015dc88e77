---
- name: Summary
  npufleet.ascend.conclude:
  any_errors_fatal: true
