---
- name: Read the inventory
  npufleet.ascend.read_inventory:
    job: "{{ plan_job }}"
  register: __plan_inventory
  run_once: true
  no_log: true

- name: Observe and plan
  ansible.builtin.import_tasks: observe.yml
