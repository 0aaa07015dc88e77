---
- name: Start, replace, stop or remove replicas
  ansible.builtin.import_role:
    name: npufleet.ascend.steps
    rolespec_validate: false
  vars:
    steps_until: serve
