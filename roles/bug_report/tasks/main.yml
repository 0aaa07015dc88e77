---
- name: Read the inventory
  npufleet.ascend.read_inventory:
    job: preflight
  register: __bug_report_inventory
  run_once: true
  no_log: true

- name: Observe the hosts
  npufleet.ascend.observe:
    survey: "{{ lookup('npufleet.ascend.work', '__bug_report_inventory.surveys', inventory_hostname) }}"
  when: lookup('npufleet.ascend.work', '__bug_report_inventory.surveys', inventory_hostname) is truthy
  register: __bug_report_observed
  # Whatever goes wrong on a host belongs in the report.
  ignore_unreachable: true
  failed_when: false

- name: Decide what to ask each host
  npufleet.ascend.bug_report:
    step: order
  register: __bug_report_asked
  run_once: true

- name: Collect tool output and logs
  npufleet.ascend.collect_evidence:
    order: "{{ lookup('npufleet.ascend.work', '__bug_report_asked.orders', inventory_hostname) }}"
  when: lookup('npufleet.ascend.work', '__bug_report_asked.orders', inventory_hostname) is truthy
  register: __bug_report_collected
  # It is not masked yet.
  no_log: true
  ignore_unreachable: true
  failed_when: false

- name: Mask it, and write the file
  npufleet.ascend.bug_report:
    step: write
  run_once: true
