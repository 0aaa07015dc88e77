---
- name: Survey the fleet
  ansible.builtin.import_role: {name: npufleet.ascend.steps, tasks_from: begin, rolespec_validate: false}
  vars: {steps_until: serve}

- name: Give the hosts their turns
  ansible.builtin.import_tasks: turns.yml

- name: Conclude
  ansible.builtin.import_role: {name: npufleet.ascend.steps, tasks_from: conclude, rolespec_validate: false}
