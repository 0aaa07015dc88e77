---
- name: Bring the weights
  ansible.builtin.import_role:
    name: npufleet.ascend.steps
    rolespec_validate: false
  vars:
    steps_until: image
