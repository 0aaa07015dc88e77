---
- name: Validate the inventory and print the layout, contacting no host
  # Without the group the play would be skipped in silence; this way the planner says that it is missing.
  hosts: "{{ groups.ascend | default([]) | ternary('ascend', 'all:localhost') }}"
  gather_facts: false
  strategy: linear
  # One host plans for all.
  serial: 1
  tasks:
    - name: Plan
      ansible.builtin.import_role: {name: npufleet.ascend.steps, tasks_from: begin, rolespec_validate: false}
      vars:
        plan_job: plan
        steps_until: serve

    - name: Leave the other hosts out
      ansible.builtin.meta: end_play

- name: Report
  ansible.builtin.import_playbook: steps/report.yml
