---
# Like the loop of the role steps, this is a recursion in which each level takes several turns.
- name: Take the next turns
  ansible.builtin.include_tasks: turn.yml
  loop: "{{ range(__maintain_turn.turns_ahead | default(1)) | list }}"
  loop_control:
    loop_var: __maintain_number
  when: lookup('npufleet.ascend.step', 'is_at_turn')
  run_once: "{{ not lookup('npufleet.ascend.step', 'is_at_turn') }}"

- name: Go on while there are hosts
  ansible.builtin.include_tasks: turns.yml
  when: lookup('npufleet.ascend.step', 'is_at_turn')
  run_once: "{{ not lookup('npufleet.ascend.step', 'is_at_turn') }}"
