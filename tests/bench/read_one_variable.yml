---
- name: Read one variable of each host
  hosts: ascend
  gather_facts: false
  tasks:
    - name: Show the address
      ansible.builtin.debug:
        var: ansible_host
