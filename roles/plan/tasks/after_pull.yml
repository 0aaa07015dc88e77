---
- name: Plan again, with the ids of the images
  npufleet.ascend.decide:
    stage: pulled
  register: plan_result
  run_once: true
