---
- name: Create the driver's group
  ansible.builtin.group:
    name: HwHiAiUser

- name: Create the driver's user
  ansible.builtin.user:
    name: HwHiAiUser
    group: HwHiAiUser
    shell: /bin/bash
