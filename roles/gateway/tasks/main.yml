---
- name: Bring the gateways in line with the inventory and what serves
  npufleet.ascend.gateway:
    step: "{{ lookup('npufleet.ascend.work', 'work.gateway_sync', __gateway_host) }}"
    hold: "{{ lookup('npufleet.ascend.work', 'hold_at_gateways') }}"
  loop: "{{ lookup('npufleet.ascend.work', 'work.gateways_to_sync') }}"
  loop_control:
    loop_var: __gateway_host
  delegate_to: "{{ __gateway_host }}"
  run_once: true
  register: __gateway_synced
