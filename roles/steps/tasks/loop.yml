---
# With nothing left to do, run_once spares the other hosts from skipping the task.
- name: Call
  ansible.builtin.import_tasks: call.yml
  run_once: "{{ lookup('npufleet.ascend.step', 'is_done') }}"

- name: Go on while there is work
  ansible.builtin.include_tasks: steps.yml
  when: not lookup('npufleet.ascend.step', 'is_done')
  run_once: "{{ lookup('npufleet.ascend.step', 'is_done') }}"
