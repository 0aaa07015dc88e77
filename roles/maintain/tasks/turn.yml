---
# The play has the whole fleet, and to skip a task costs nearly as much as a ping.
# Where no host has work, run_once leaves the skipping to the first host.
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
      run_once: "{{ __maintain_turn.needs_no_other_host }}"
  rescue:
    - name: Note the failure
      ansible.builtin.set_fact:
        __maintain_outcome:
          id: "{{ __maintain_turn.id }}"
          # Ansible names no task if an included file is at fault.
          problem: >-
            the task '{{ ansible_failed_task.name | default(ansible_failed_task.action | default('include'), true) }}'
            failed: {{ ansible_failed_result.msg | default(ansible_failed_result.reason | default('see above'), true) }}

- name: End the turn
  when: __maintain_turn.kind | length > 0
  run_once: true
  block:
    - name: Take in how the turn ended
      npufleet.ascend.turn: {at: end}

    - name: Decide the next step
      npufleet.ascend.decide:
        until: serve

- name: Drain, start and check until the next turn
  ansible.builtin.include_role: {name: npufleet.ascend.steps, tasks_from: loop, rolespec_validate: false}
  vars: {steps_until: serve}
  when: not lookup('npufleet.ascend.step', 'is_done') and inventory_hostname in query('npufleet.ascend.step', 'workers')
  run_once: "{{ lookup('npufleet.ascend.step', 'is_done') }}"
