---
- name: Ask every replica whether it serves
  ansible.builtin.import_playbook: steps/run.yml
  vars:
    plan_job: status
