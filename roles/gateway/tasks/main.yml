---
- name: Bring the gateways in line with the inventory and what serves
  npufleet.ascend.gateway:
    step: "{{ plan_result.work.gateway_sync[__gateway_host] }}"
    hold: "{{ plan_result.hold_at_gateways }}"
  loop: "{{ plan_result.work.gateway_sync | list }}"
  loop_control:
    loop_var: __gateway_host
  delegate_to: "{{ __gateway_host }}"
  run_once: true
  register: __gateway_synced
