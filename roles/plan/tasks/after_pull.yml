---
- name: Plan again, with the ids of the images
  npufleet.ascend.decide:
    after_pull: true
  register: plan_result
  run_once: true
