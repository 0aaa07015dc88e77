---
- name: Plan and validate what was {{ __plan_stage }}
  npufleet.ascend.decide:
    stage: "{{ __plan_stage }}"
    defer_refusal: true
  register: plan_result
  run_once: true

# A task of its own, or the findings would be missing from the job's artifacts.
- name: Stop if an error forbids going on
  ansible.builtin.fail:
    msg: "{{ plan_result.refusal }}"
  when: lookup('npufleet.ascend.work', 'refusal') is truthy
  run_once: true
