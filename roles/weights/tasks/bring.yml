---
- name: Find out what the weights consist of
  npufleet.ascend.weights_round:
    first: true
  register: __weights_round
  run_once: true

- name: Go through the rounds
  ansible.builtin.include_tasks: round.yml
  when: __weights_round.steps | length > 0

# A task of its own, or the findings would be missing from the job's artifacts.
- name: Stop if the weights are not whole
  ansible.builtin.fail:
    msg: "{{ __weights_round.refusal }}"
  when: __weights_round.refusal | length > 0
  run_once: true

- name: Take the weights into the plan
  when: __plan_inventory.job == 'deploy' and not ansible_check_mode
  block:
    # Hours may have passed, so everything is looked at anew.
    - name: Observe and plan again
      ansible.builtin.include_role:
        name: npufleet.ascend.plan
        tasks_from: observe

    - name: Refuse to start without weights
      ansible.builtin.fail:
        msg: The weights were copied, but a host lacks them now. No replica was touched; run again.
      when: plan_result.work.weights | length > 0
      run_once: true
