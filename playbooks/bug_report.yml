---
- name: Collect tool output, logs and findings into one masked file
  ansible.builtin.import_playbook: steps/run.yml
  vars:
    plan_job: bug_report
    steps_hosts: "{{ ['ascend'] + groups.ascend_gateway | default([]) }}"
