---
- name: Run the operator's tasks
  when: __maintain_turn.tasks | length > 0
  block:
    - name: Gather facts
      ansible.builtin.setup:

    - name: Include the operator's tasks
      ansible.builtin.include_tasks: "{{ __maintain_turn.tasks }}"

- name: Install the driver
  ansible.builtin.include_role: {name: npufleet.ascend.driver, tasks_from: install}
  when: __maintain_turn.installs_driver

- name: Note that the tasks are done
  ansible.builtin.set_fact:
    __maintain_outcome:
      id: "{{ __maintain_turn.id }}"
      has_rebooted: "{{ __maintain_turn.installs_driver and __driver_installed.reboot_required }}"
