---
- name: Read the inventory
  npufleet.ascend.read_inventory:
    job: plan
  register: __network_inventory
  run_once: true
  no_log: true

- name: Read the devices
  npufleet.ascend.observe_devices:
  when: "'ascend' in group_names"
  register: __network_observed
  # A host that does not answer becomes a finding, and the others are still set.
  ignore_unreachable: true
  failed_when: false

- name: Check the addresses, and decide what to set
  npufleet.ascend.decide_network:
  register: network_result
  run_once: true

- name: Set what differs
  npufleet.ascend.set_devices:
    devices: "{{ network_result.changes[inventory_hostname] }}"
  when: inventory_hostname in network_result.changes

- name: Name what went wrong
  ansible.builtin.fail:
    msg: "{{ network_result.failure }}"
  when: network_result.failure | length > 0
  run_once: true
