---
- name: Ask every replica whether it serves
  # Without the group the play would be skipped in silence; this way the planner says that it is missing.
  hosts: "{{ groups.ascend | default([]) | ternary('ascend', 'all:localhost') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Plan
      ansible.builtin.import_role:
        name: npufleet.ascend.plan
        rolespec_validate: false
      vars:
        plan_job: status
