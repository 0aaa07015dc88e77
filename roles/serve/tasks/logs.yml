---
- name: Collect the members' logs
  npufleet.ascend.members:
    orders: "{{ lookup('npufleet.ascend.work', 'work.logs', inventory_hostname) }}"
  when: lookup('npufleet.ascend.work', 'work.logs', inventory_hostname) is truthy
  register: __serve_logs
  ignore_unreachable: true
  failed_when: false

- name: Save them, and name each first cause
  npufleet.ascend.report_logs:
    directory: "{{ plan_result.logs_dir }}"
    hosts: "{{ plan_result.work.logs | list }}"
  run_once: true
