---
- name: Drain
  ansible.builtin.import_role:
    name: npufleet.ascend.gateway
    tasks_from: step
  vars:
    gateway_title: drain the old replicas
    gateway_step: {drain: "{{ lookup('npufleet.ascend.work', __serve_wave, 'drain') }}"}
  when: lookup('npufleet.ascend.work', __serve_wave, 'drain') is truthy

- name: Go on only if the gateways have drained
  npufleet.ascend.judge_drain:
  run_once: true
  when:
    - lookup('npufleet.ascend.work', __serve_wave, 'must_drain')
    - lookup('npufleet.ascend.work', 'work.is_routed')

- name: Drain at the routers of prefill and decode
  npufleet.ascend.members:
    orders: "{{ lookup('npufleet.ascend.work', __serve_wave, 'quiesce', inventory_hostname) }}"
    hold: "{{ lookup('npufleet.ascend.work', 'hold') }}"
  when: lookup('npufleet.ascend.work', __serve_wave, 'quiesce', inventory_hostname) is truthy

# Every old member leaves before any new one starts, since a new one may need the devices of several.
- name: Take the old members away
  npufleet.ascend.members:
    orders: "{{ lookup('npufleet.ascend.work', __serve_wave, 'leave', inventory_hostname) }}"
    hold: "{{ lookup('npufleet.ascend.work', 'hold') }}"
  when: lookup('npufleet.ascend.work', __serve_wave, 'leave', inventory_hostname) is truthy

# Failures are judged for the whole replica below. No step waits for another host's, so one fork is enough.
- name: Start the new members
  npufleet.ascend.members:
    orders: "{{ lookup('npufleet.ascend.work', __serve_wave, 'start', inventory_hostname) }}"
    hold: "{{ lookup('npufleet.ascend.work', 'hold') }}"
  when: lookup('npufleet.ascend.work', __serve_wave, 'start', inventory_hostname) is truthy
  register: __serve_started
  ignore_unreachable: true
  failed_when: false

- name: See the replicas through to an answer
  ansible.builtin.include_tasks: verify.yml
  when:
    - lookup('npufleet.ascend.work', __serve_wave, 'watches')
    - not ansible_check_mode
