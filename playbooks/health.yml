---
- name: Check the devices, links and settings of the hosts
  ansible.builtin.import_playbook: steps/run.yml
  vars:
    plan_job: health
