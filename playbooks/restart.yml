---
- name: Restart replicas as they are, a few at a time
  ansible.builtin.import_playbook: steps/run.yml
  vars:
    plan_job: restart
