---
- name: Go on to release the services
  ansible.builtin.set_fact:
    __ascend_stopped: true
  delegate_to: localhost
  delegate_facts: true
  run_once: true

- name: Keep the hosts for the last play
  ansible.builtin.meta: clear_host_errors

- name: End this one
  ansible.builtin.meta: end_play
