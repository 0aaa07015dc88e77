---
# What goes wrong on a host is a reply like any other, which the next task deals with.
- name: Call the hosts  # noqa: ignore-errors
  npufleet.ascend.call_host:
    call: "{{ __ascend_call.number }}"
  delegate_to: "{{ __ascend_call.host }}"
  loop: "{{ query('npufleet.ascend.step', 'calls') }}"
  loop_control:
    loop_var: __ascend_call
    label: "{{ __ascend_call.label }}"
  ignore_errors: true
  ignore_unreachable: true
