---
- name: Check the inventory against the hosts, images, weights and networks
  ansible.builtin.import_playbook: steps/run.yml
  vars:
    plan_job: preflight
