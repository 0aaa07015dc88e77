---
- name: Write the files on the controller
  ansible.builtin.include_tasks: write.yml
  vars:
    __monitoring: "{{ lookup('npufleet.ascend.step', 'monitoring') }}"
    ansible_become: false
    __monitoring_host: localhost
    __monitoring_directory: "{{ __monitoring.directory | expanduser | realpath }}"
  when: groups.ascend_monitoring | default([]) | length == 0
  run_once: true

- name: Write the files on the monitoring hosts
  ansible.builtin.include_tasks: write.yml
  vars:
    __monitoring: "{{ lookup('npufleet.ascend.step', 'monitoring') }}"
    __monitoring_directory: >-
      {{ hostvars[__monitoring_host].ascend_monitoring_dir | default(__monitoring.directory, true) }}
  loop: "{{ groups.ascend_monitoring | default([]) }}"
  loop_control:
    loop_var: __monitoring_host
  run_once: true
