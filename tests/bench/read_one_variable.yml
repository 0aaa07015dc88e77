---
- name: Read one variable of each host, in one task that runs once
  hosts: ascend
  gather_facts: false
  tasks:
    - name: Show the addresses
      ansible.builtin.debug:
        msg: "{{ groups.ascend | map('extract', hostvars, 'ansible_host') | list }}"
      run_once: true
