---
- name: Survey the fleet
  ansible.builtin.import_role: {name: npufleet.ascend.steps, tasks_from: begin, rolespec_validate: false}
  vars: {steps_until: serve}

- name: Prepare the hosts
  ansible.builtin.import_tasks: turn.yml

- name: Give the hosts their turns
  ansible.builtin.import_tasks: turns.yml

# If the recap has only the first host to mark, the other hosts are spared the task.
- name: Conclude
  ansible.builtin.import_role: {name: npufleet.ascend.steps, tasks_from: conclude, rolespec_validate: false}
  run_once: "{{ query('npufleet.ascend.step', 'marked') == ansible_play_batch[:1] }}"
