---
- name: Take this round's steps
  when: inventory_hostname in __weights_round.steps
  # What fails is tried another way, or becomes a finding.
  ignore_unreachable: true
  block:
    - name: Await the sender
      npufleet.ascend.weights_step:
        part: listen
      when: __weights_round.steps[inventory_hostname].step == 'receive'
      register: __weights_listening
      failed_when: false

    - name: Call on the host that has the weights
      npufleet.ascend.weights_step:
        part: remote
      delegate_to: "{{ __weights_round.steps[inventory_hostname].peer | default(inventory_hostname, true) }}"
      when: __weights_round.steps[inventory_hostname].step in ['receive', 'list']
      register: __weights_remote
      failed_when: false

    - name: Examine, receive or verify the weights
      npufleet.ascend.weights_step:
        part: own
      when: __weights_round.steps[inventory_hostname].step != 'list'
      register: __weights_own
      failed_when: false

- name: Decide the next round
  npufleet.ascend.weights_round:
  register: __weights_round
  run_once: true

- name: Go on to the next round
  ansible.builtin.include_tasks: round.yml
  when: __weights_round.steps | length > 0
