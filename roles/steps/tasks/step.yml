---
- name: Call
  ansible.builtin.import_tasks: call.yml

- name: Decide the next step
  npufleet.ascend.decide:
    until: "{{ steps_until }}"
  run_once: true
