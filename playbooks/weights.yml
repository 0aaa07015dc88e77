---
- name: Bring the weights to the hosts, and verify every byte of them
  ansible.builtin.import_playbook: steps/run.yml
  vars:
    plan_job: weights
