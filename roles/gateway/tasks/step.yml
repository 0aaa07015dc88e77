---
- name: "At the gateways: {{ gateway_title }}"
  npufleet.ascend.gateway:
    step: "{{ gateway_step }}"
    hold: "{{ plan_result.hold_at_gateways }}"
  loop: "{{ plan_result.work.gateways }}"
  loop_control:
    loop_var: __gateway_host
  delegate_to: "{{ __gateway_host }}"
  run_once: true
  register: __gateway_stepped
