---
- name: Stop replicas, keeping their containers
  ansible.builtin.import_playbook: steps/run.yml
  vars:
    plan_job: stop
