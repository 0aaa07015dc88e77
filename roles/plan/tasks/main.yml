---
- name: Observe the hosts, and plan
  ansible.builtin.import_role:
    name: npufleet.ascend.steps
    tasks_from: begin
    rolespec_validate: false
  vars:
    steps_until: plan

- name: Inspect the hosts on which something is to start
  ansible.builtin.import_role:
    name: npufleet.ascend.steps
    rolespec_validate: false
  vars:
    steps_until: plan
