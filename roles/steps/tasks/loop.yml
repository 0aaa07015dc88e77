---
# With nothing left to do, run_once spares the other hosts from skipping each of these.
- name: Take the next steps
  ansible.builtin.include_tasks: step.yml
  loop: "{{ query('npufleet.ascend.step', 'steps') }}"
  loop_control:
    loop_var: __ascend_step
  run_once: "{{ lookup('npufleet.ascend.step', 'is_done') }}"

- name: Go on while there is work
  ansible.builtin.include_tasks: loop.yml
  when: not lookup('npufleet.ascend.step', 'is_done')
  run_once: "{{ lookup('npufleet.ascend.step', 'is_done') }}"
