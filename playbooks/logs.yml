---
- name: Collect every member's logs and name the first cause
  ansible.builtin.import_playbook: steps/run.yml
  vars:
    plan_job: logs
