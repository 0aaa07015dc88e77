---
- name: Print the requests and tokens of each team
  ansible.builtin.import_playbook: steps/run.yml
  vars:
    plan_job: usage
