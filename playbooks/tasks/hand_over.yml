---
- name: Tell the next plays their hosts
  ansible.builtin.set_fact:
    __ascend_plays: "{{ lookup('npufleet.ascend.work', 'work.plays') }}"
    __ascend_first_host: ["{{ inventory_hostname }}"]
    __ascend_stopped: false
  delegate_to: localhost
  delegate_facts: true
  run_once: true
