---
- name: Read the inventory
  npufleet.ascend.read_inventory:
    job: "{{ plan_job }}"
  register: __ascend_private
  run_once: true
  no_log: true

- name: Observe
  ansible.builtin.import_tasks: call.yml
  run_once: "{{ lookup('npufleet.ascend.step', 'has_one_carrier') }}"

- name: Plan
  npufleet.ascend.decide:
    until: "{{ steps_until }}"
    for_next_play: "{{ steps_for_next_play | default(false) }}"
  register: plan_result  # noqa: var-naming[no-role-prefix] The released name.
  run_once: true
