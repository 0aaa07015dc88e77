---
- name: Install or upgrade the NPU driver with no outage
  # Without the group the play would be skipped in silence; this way the planner says that it is missing.
  hosts: "{{ groups.ascend | default([]) | ternary('ascend', 'all:localhost') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Maintain
      ansible.builtin.import_role: {name: npufleet.ascend.maintain, rolespec_validate: false}
      vars:
        plan_job: driver
