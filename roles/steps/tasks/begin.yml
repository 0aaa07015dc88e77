---
- name: Read the inventory
  npufleet.ascend.read_inventory:
    job: "{{ plan_job }}"
  register: __ascend_private
  run_once: true
  no_log: true

- name: Observe
  ansible.builtin.import_tasks: call.yml

- name: Plan
  npufleet.ascend.decide:
    until: "{{ steps_until }}"
    for_next_play: "{{ steps_until == 'serve' }}"
  register: plan_result  # noqa: var-naming[no-role-prefix] The released name.
  run_once: true
