---
- name: Drain, start and check until the next turn
  ansible.builtin.import_role: {name: npufleet.ascend.steps, tasks_from: loop, rolespec_validate: false}
  vars: {steps_until: serve}

- name: See whose turn it is
  npufleet.ascend.turn: {at: begin}
  register: __maintain_turn
  run_once: true

# A host that fails stays in the play, so that the run can bring the others back and say what happened.
- name: Take a turn
  when: inventory_hostname in __maintain_turn.hosts
  block:
    - name: Run the tasks of the turn
      ansible.builtin.include_tasks: "{{ __maintain_turn.kind }}.yml"
  rescue:
    - name: Note the failure
      ansible.builtin.set_fact:
        __maintain_outcome:
          id: "{{ __maintain_turn.id }}"
          problem: >-
            the task '{{ ansible_failed_task.name | default(ansible_failed_task.action, true) }}' failed:
            {{ ansible_failed_result.msg | default(ansible_failed_result.reason | default('see above'), true) }}

- name: End the turn
  when: __maintain_turn.kind | length > 0
  run_once: true
  block:
    - name: Take in how the turn ended
      npufleet.ascend.turn: {at: end}

    - name: Decide the next step
      npufleet.ascend.decide:
        until: serve
