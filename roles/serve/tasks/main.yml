---
- name: Collect logs
  ansible.builtin.include_tasks: logs.yml
  when: plan_result.work.logs | length > 0

- name: Stage the new generations
  ansible.builtin.include_tasks: stage.yml
  when: plan_result.work.specs | length > 0

- name: Work through the waves
  ansible.builtin.include_tasks: wave.yml
  loop: "{{ range(plan_result.work.waves | length) | list }}"
  loop_control:
    loop_var: __serve_index
    label: wave {{ __serve_index + 1 }}
  vars:
    __serve_wave: "{{ plan_result.work.waves[__serve_index] }}"

- name: Fail for what could not be done
  ansible.builtin.fail:
    msg: "{{ plan_result.failure }}"
  when: plan_result.failure | length > 0
  run_once: true
