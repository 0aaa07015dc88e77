---
- name: Bring the hosts in line with the inventory
  ansible.builtin.import_playbook: steps/run.yml
  vars:
    plan_job: deploy
