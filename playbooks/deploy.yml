---
- name: Bring the hosts in line with the inventory
  # Without the group the play would be skipped in silence; this way the planner says that it is missing.
  hosts: "{{ groups.ascend | default([]) | ternary('ascend', 'all:localhost') }}"
  gather_facts: false
  strategy: linear
  roles:
    - role: npufleet.ascend.plan
      plan_job: deploy
    - role: npufleet.ascend.image
    - role: npufleet.ascend.gateway
    - role: npufleet.ascend.serve
