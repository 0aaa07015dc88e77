---
- name: Take the next steps
  ansible.builtin.include_tasks: "{{ __ascend_file }}"
  # It comes back here for more, until there is no step left.
  loop: "{{ query('npufleet.ascend.step', 'files') }}"
  loop_control:
    loop_var: __ascend_file
    index_var: __ascend_step
