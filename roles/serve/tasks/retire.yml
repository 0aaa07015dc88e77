---
- name: Remove the gateways that are done with
  ansible.builtin.import_role:
    name: npufleet.ascend.gateway
    tasks_from: step
  vars:
    gateway_title: remove those that are done with
    gateway_step: "{{ lookup('npufleet.ascend.work', 'work.gateway_end') }}"
  when: lookup('npufleet.ascend.work', 'work.gateway_end') is truthy
