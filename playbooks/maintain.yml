---
- name: Work through the hosts with no outage
  # Without the group the play would be skipped in silence; this way the planner says that it is missing.
  hosts: >-
    {{ ['ascend', 'ascend_gateway'] | select('in', groups) | list if groups.ascend | default([]) else 'all:localhost' }}
  gather_facts: false
  strategy: linear
  tasks:
    - name: Maintain
      ansible.builtin.import_role: {name: npufleet.ascend.maintain, rolespec_validate: false}
      vars:
        plan_job: maintain
