---
- name: Write the files on the controller
  npufleet.ascend.monitoring_files:
    directory: "{{ lookup('npufleet.ascend.step', 'monitoring').directory | expanduser | realpath }}"
  delegate_to: localhost
  vars:
    ansible_become: false
  when: groups.ascend_monitoring | default([]) | length == 0
  run_once: true

- name: Write the files on the monitoring hosts
  npufleet.ascend.monitoring_files:
    directory: "{{ hostvars[__monitoring_host].ascend_monitoring_dir | default(__monitoring.directory, true) }}"
  delegate_to: "{{ __monitoring_host }}"
  vars:
    __monitoring: "{{ lookup('npufleet.ascend.step', 'monitoring') }}"
  loop: "{{ groups.ascend_monitoring | default([]) }}"
  loop_control:
    loop_var: __monitoring_host
  run_once: true
