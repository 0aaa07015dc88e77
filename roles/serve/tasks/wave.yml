---
# Every old member leaves before any new one starts, or a new follower could join an old leader.
- name: Take the old members away
  npufleet.ascend.members:
    orders: "{{ __serve_wave.leave[inventory_hostname] }}"
  when: inventory_hostname in __serve_wave.leave
  any_errors_fatal: true

# Failures are judged for the whole replica below. No step waits for another host's, so one fork is enough.
- name: Start the new members
  npufleet.ascend.members:
    orders: "{{ __serve_wave.start[inventory_hostname] }}"
  when: inventory_hostname in __serve_wave.start
  register: __serve_started
  ignore_unreachable: true
  failed_when: false

- name: See the replicas through to an answer
  when:
    - __serve_wave.watch | length > 0
    - not ansible_check_mode
  block:
    - name: Wait for a real answer
      npufleet.ascend.await_members:
        orders: "{{ __serve_wave.watch[inventory_hostname] }}"
      when: inventory_hostname in __serve_wave.watch
      register: __serve_watched
      timeout: "{{ __serve_wave.patience }}"
      ignore_unreachable: true
      ignore_errors: true

    - name: Judge each replica
      npufleet.ascend.judge_wave:
        wave: "{{ __serve_wave }}"
      register: __serve_verdict
      run_once: true

    - name: Record what answered, and stop what failed
      npufleet.ascend.members:
        orders: "{{ __serve_verdict.settle[inventory_hostname] }}"
      when: inventory_hostname in __serve_verdict.settle
      register: __serve_settled
      timeout: 120
      ignore_unreachable: true
      ignore_errors: true

    - name: Go on only if every replica answered
      npufleet.ascend.end_wave:
        verdict: "{{ __serve_verdict }}"
      run_once: true
