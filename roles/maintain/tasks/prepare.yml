---
- name: Check the host for the driver, and copy the packages
  ansible.builtin.import_role: {name: npufleet.ascend.driver, tasks_from: prepare}
  vars:
    __driver_leaving_owner: "{{ __maintain_turn.owner }}"
  when: __maintain_turn.installs_driver

# This way a file that Ansible cannot load fails before a host is drained.
- name: Load the operator's tasks without running them
  ansible.builtin.include_tasks:
    file: "{{ __maintain_turn.tasks }}"
    apply: {when: false}
  when: __maintain_turn.tasks | length > 0 and inventory_hostname == __maintain_turn.hosts[0]
  run_once: "{{ __maintain_turn.tasks | length == 0 }}"

- name: Note that the host is prepared
  ansible.builtin.set_fact:
    __maintain_outcome:
      id: "{{ __maintain_turn.id }}"
      driver: "{{ __driver_before.version if __maintain_turn.installs_driver else '' }}"
      is_current: "{{ __maintain_turn.installs_driver and __driver_before.is_current }}"
