---
# Every playbook is these three plays, with its own plan_job. docs/architecture.md says why there are three.
- name: Observe, and do the work
  ansible.builtin.import_playbook: work.yml

- name: Report
  ansible.builtin.import_playbook: report.yml
