---
- name: Collect every member's logs and name the first cause
  # Without the group the play would be skipped in silence; this way the planner says that it is missing.
  hosts: "{{ groups.ascend | default([]) | ternary('ascend', 'all:localhost') }}"
  gather_facts: false
  strategy: linear
  roles:
    - role: npufleet.ascend.plan
      plan_job: logs
    - role: npufleet.ascend.serve
