---
- name: Wait for a real answer
  npufleet.ascend.await_members:
    orders: "{{ lookup('npufleet.ascend.work', __serve_wave, 'watch', inventory_hostname) }}"
    hold: "{{ lookup('npufleet.ascend.work', 'hold') }}"
  when: lookup('npufleet.ascend.work', __serve_wave, 'watch', inventory_hostname) is truthy
  register: __serve_watched
  timeout: "{{ lookup('npufleet.ascend.work', __serve_wave, 'patience') }}"
  ignore_unreachable: true
  ignore_errors: true

- name: Judge each replica
  npufleet.ascend.judge_wave:
    wave: "{{ __serve_wave }}"
  register: __serve_verdict
  run_once: true

- name: Record what answered, and stop what failed
  npufleet.ascend.members:
    orders: "{{ lookup('npufleet.ascend.work', '__serve_verdict.settle', inventory_hostname) }}"
    hold: "{{ lookup('npufleet.ascend.work', 'hold') }}"
    release: "{{ lookup('npufleet.ascend.work', '__serve_verdict.is_done') }}"
  when: lookup('npufleet.ascend.work', '__serve_verdict.settle', inventory_hostname) is truthy
  register: __serve_settled
  timeout: 180
  ignore_unreachable: true
  ignore_errors: true

# A failure here must not keep another replica from going back, so the next task reports it.
- name: Put back  # noqa: ignore-errors
  ansible.builtin.import_role:
    name: npufleet.ascend.gateway
    tasks_from: step
  vars:
    gateway_title: put in what answered
    gateway_step: {admit: "{{ __serve_verdict.admit }}"}
  ignore_errors: true

- name: Report failures, and decide what goes back
  npufleet.ascend.end_wave:
    wave: "{{ __serve_wave }}"
  register: __serve_ended
  run_once: true

- name: Roll back
  ansible.builtin.include_tasks: wave.yml
  vars:
    __serve_wave: __serve_ended.next
  when: lookup('npufleet.ascend.work', '__serve_ended.next.watches')

- name: Stop the rollout
  ansible.builtin.fail:
    msg: "{{ __serve_ended.next.failures | join('; ') }}. No further replica was touched; logs.yml saves the logs."
  when: __serve_ended.next.failures | length > 0
  run_once: true
