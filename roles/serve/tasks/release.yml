---
- name: Let other runs in
  npufleet.ascend.release:
    hold: "{{ lookup('npufleet.ascend.work', 'hold') }}"
  when:
    - lookup('npufleet.ascend.work', 'work.holding.observed', inventory_hostname) is truthy
    - lookup('npufleet.ascend.work', '__serve_settled.released') != lookup('npufleet.ascend.work', 'hold.id')
  timeout: 60
  ignore_unreachable: true

- name: Let other runs in at the gateways
  ansible.builtin.import_role:
    name: npufleet.ascend.gateway
    tasks_from: step
  vars:
    gateway_title: let other runs in
    gateway_step: {release: true}
