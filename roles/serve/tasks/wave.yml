---
- name: Drain
  ansible.builtin.import_role:
    name: npufleet.ascend.gateway
    tasks_from: step
  vars:
    gateway_title: drain the old replicas
    gateway_step: {drain: "{{ __serve_wave.drain }}"}
  when: __serve_wave.drain | length > 0

- name: Go on only if the gateways have drained
  npufleet.ascend.judge_drain:
  run_once: true
  when:
    - __serve_wave.changes | selectattr('disrupts') | length > 0
    - __serve_wave.failures | length == 0
    - plan_result.work.is_routed

- name: Drain at the routers of prefill and decode
  npufleet.ascend.members:
    orders: "{{ __serve_wave.quiesce[inventory_hostname] }}"
    hold: "{{ plan_result.hold }}"
  when: inventory_hostname in __serve_wave.quiesce

# Every old member leaves before any new one starts, since a new one may need the devices of several.
- name: Take the old members away
  npufleet.ascend.members:
    orders: "{{ __serve_wave.leave[inventory_hostname] }}"
    hold: "{{ plan_result.hold }}"
  when: inventory_hostname in __serve_wave.leave

# Failures are judged for the whole replica below. No step waits for another host's, so one fork is enough.
- name: Start the new members
  npufleet.ascend.members:
    orders: "{{ __serve_wave.start[inventory_hostname] }}"
    hold: "{{ plan_result.hold }}"
  when: inventory_hostname in __serve_wave.start
  register: __serve_started
  ignore_unreachable: true
  failed_when: false

- name: See the replicas through to an answer
  ansible.builtin.include_tasks: verify.yml
  when:
    - __serve_wave.watch | length > 0
    - not ansible_check_mode
