---
- name: Choose the first calls
  npufleet.ascend.decide:
    until: "{{ steps_until }}"
  run_once: true

- name: Work
  ansible.builtin.import_tasks: loop.yml

- name: End the run if its work is done
  ansible.builtin.import_tasks: conclude.yml
