---
- name: Go on to release the services
  ansible.builtin.set_fact:
    __ascend_stopped: true
  delegate_to: localhost
  delegate_facts: true
  run_once: true
