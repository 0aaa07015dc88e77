---
- name: "At the gateways: {{ gateway_title }}"
  npufleet.ascend.gateway:
    step: "{{ gateway_step }}"
    hold: "{{ lookup('npufleet.ascend.work', 'hold_at_gateways') }}"
  loop: "{{ lookup('npufleet.ascend.work', 'work.gateways') }}"
  loop_control:
    loop_var: __gateway_host
  delegate_to: "{{ __gateway_host }}"
  run_once: true
  register: __gateway_stepped
