---
- name: Write the files on the controller
  ansible.builtin.include_tasks: write.yml
  vars:
    ansible_become: false
    __monitoring_host: localhost
    __monitoring_directory: "{{ plan_result.monitoring.directory | expanduser | realpath }}"
  when: groups.ascend_monitoring | default([]) | length == 0
  run_once: true

- name: Write the files on the monitoring hosts
  ansible.builtin.include_tasks: write.yml
  vars:
    __monitoring_directory: >-
      {{ hostvars[__monitoring_host].ascend_monitoring_dir | default(plan_result.monitoring.directory, true) }}
  loop: "{{ groups.ascend_monitoring | default([]) }}"
  loop_control:
    loop_var: __monitoring_host
  run_once: true

- name: Fail for the hosts that could not be asked
  ansible.builtin.import_role:
    name: npufleet.ascend.serve
    rolespec_validate: false
