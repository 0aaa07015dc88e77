---
- name: Decide the next step
  npufleet.ascend.decide:
    until: "{{ steps_until }}"
  run_once: true

- name: Call
  ansible.builtin.import_tasks: call.yml
  run_once: "{{ lookup('npufleet.ascend.step', 'is_done') }}"
