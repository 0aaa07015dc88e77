---
- name: Take the next steps
  ansible.builtin.include_tasks: step.yml
  loop: "{{ query('npufleet.ascend.step', 'steps') }}"
  loop_control:
    loop_var: __ascend_step

- name: Go on while there is work
  ansible.builtin.include_tasks: steps.yml
  when: not lookup('npufleet.ascend.step', 'is_done')
  run_once: "{{ lookup('npufleet.ascend.step', 'is_done') }}"
