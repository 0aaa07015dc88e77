---
- name: Prepare
  ansible.builtin.import_tasks: prepare.yml

- name: Install
  ansible.builtin.import_tasks: install.yml
