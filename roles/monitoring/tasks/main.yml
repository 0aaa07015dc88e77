---
- name: Write the files
  ansible.builtin.import_tasks: files.yml

- name: Fail for the hosts that could not be asked
  ansible.builtin.import_role:
    name: npufleet.ascend.serve
    rolespec_validate: false
