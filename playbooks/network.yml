---
- name: Set the NPU network from the inventory
  ansible.builtin.import_playbook: steps/run.yml
  vars:
    plan_job: network
