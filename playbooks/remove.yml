---
- name: Remove the replicas named in ascend_only, keeping weights and images
  ansible.builtin.import_playbook: steps/run.yml
  vars:
    plan_job: remove
