---
- name: Find what Prometheus should read
  ansible.builtin.import_playbook: steps/work.yml
  vars:
    plan_job: monitoring

- name: Write Prometheus targets and alert rules
  hosts: "{{ lookup('npufleet.ascend.step', 'first_host') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Write the files, unless an error has stopped the run
      ansible.builtin.import_role: {name: npufleet.ascend.monitoring, tasks_from: files, rolespec_validate: false}
      when: lookup('npufleet.ascend.step', 'monitoring') | length > 0

- name: Report
  ansible.builtin.import_playbook: steps/report.yml
