---
- name: Write an inventory of the live hosts
  # Without the group the play would be skipped in silence; this way the role says that it is missing.
  hosts: "{{ groups.ascend | default([]) | ternary('ascend', 'all:localhost') }}"
  gather_facts: false
  strategy: linear
  roles:
    - role: npufleet.ascend.discover
