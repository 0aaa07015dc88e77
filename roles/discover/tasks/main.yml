---
- name: Read the inventory
  npufleet.ascend.read_inventory:
    job: plan
  register: __discover_inventory
  run_once: true
  no_log: true

- name: Read the hosts
  npufleet.ascend.observe_devices:
    discovering: true
  when: "'ascend' in group_names"
  register: __discover_observed
  # A host that does not answer becomes a finding, and keeps its place in the file.
  ignore_unreachable: true
  failed_when: false

- name: Write the inventory
  npufleet.ascend.write_inventory:
  register: discover_result
  run_once: true

- name: Name what went wrong
  ansible.builtin.fail:
    msg: "{{ discover_result.failure }}"
  when: discover_result.failure | length > 0
  run_once: true
