---
- name: Bring the weights to the hosts, and verify every byte of them
  # Without the group the play would be skipped in silence; this way the planner says that it is missing.
  hosts: "{{ groups.ascend | default([]) | ternary('ascend', 'all:localhost') }}"
  gather_facts: false
  strategy: linear
  roles:
    - role: npufleet.ascend.plan
      plan_job: weights
    - role: npufleet.ascend.weights
  tasks:
    - name: Fail for what could not be done
      npufleet.ascend.conclude:
      run_once: true
