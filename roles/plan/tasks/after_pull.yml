---
- name: Plan again, with the ids of the images
  ansible.builtin.import_tasks: decide.yml
  vars:
    __plan_stage: pulled
