---
- name: Choose the first calls
  npufleet.ascend.decide:
    until: "{{ steps_until }}"
  # Calls that have been chosen, but not yet made, would count as unanswered.
  when: lookup('npufleet.ascend.step', 'is_done')
  run_once: true

- name: Work
  ansible.builtin.import_tasks: loop.yml

- name: End the run if its work is done
  ansible.builtin.import_tasks: conclude.yml
