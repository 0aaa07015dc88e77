---
- name: Collect tool output, logs and findings into one masked file
  # Without the group the play would be skipped in silence; this way the report says that it is missing.
  hosts: "{{ groups.ascend | default([]) | ternary(['ascend'] + groups.ascend_gateway | default([]), 'all:localhost') }}"
  gather_facts: false
  strategy: linear
  roles:
    - role: npufleet.ascend.bug_report
