---
- name: Take the next steps
  ansible.builtin.include_tasks: step.yml
  loop: "{{ query('npufleet.ascend.step', 'steps') }}"
  loop_control:
    loop_var: __ascend_step

- name: Go on while there is work
  ansible.builtin.include_tasks: loop.yml
  when: query('npufleet.ascend.step', 'steps') | length > 0
