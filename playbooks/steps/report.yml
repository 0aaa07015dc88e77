---
- name: Report
  hosts: "{{ query('npufleet.ascend.step', 'marked') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Conclude
      ansible.builtin.import_role: {name: npufleet.ascend.steps, tasks_from: conclude, rolespec_validate: false}
