---
- name: Write an inventory of the live hosts
  ansible.builtin.import_playbook: steps/run.yml
  vars:
    plan_job: discover
