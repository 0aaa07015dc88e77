---
- name: Observe the fleet, and plan
  # Without the group the play would be skipped in silence; this way the planner says that it is missing.
  hosts: "{{ groups.ascend | default([]) | ternary(steps_hosts | default('ascend'), 'all:localhost') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Begin
      ansible.builtin.import_role: {name: npufleet.ascend.steps, tasks_from: begin, rolespec_validate: false}
      vars:
        steps_until: serve
        steps_for_next_play: true

- name: Do the work
  hosts: "{{ query('npufleet.ascend.step', 'workers') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Work
      ansible.builtin.import_role: {name: npufleet.ascend.steps, tasks_from: loop, rolespec_validate: false}
      vars:
        steps_until: serve
