---
- name: Collect the members' logs
  npufleet.ascend.members:
    orders: "{{ plan_result.work.logs[inventory_hostname] }}"
  when: inventory_hostname in plan_result.work.logs
  register: __serve_logs
  ignore_unreachable: true
  failed_when: false

- name: Save them, and name each first cause
  npufleet.ascend.report_logs:
    directory: "{{ plan_result.logs_dir }}"
    hosts: "{{ plan_result.work.logs | list }}"
  run_once: true
