---
- name: Ask the running services questions, and check their answers
  ansible.builtin.import_playbook: steps/run.yml
  vars:
    plan_job: evaluate
