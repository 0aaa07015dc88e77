---
- name: Restart replicas as they are, wave by wave
  # Without the group the play would be skipped in silence; this way the planner says that it is missing.
  hosts: "{{ groups.ascend | default([]) | ternary('ascend', 'all:localhost') }}"
  gather_facts: false
  strategy: linear
  roles:
    - role: npufleet.ascend.plan
      plan_job: restart
    - role: npufleet.ascend.gateway
    - role: npufleet.ascend.serve
