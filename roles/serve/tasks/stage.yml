---
- name: Write specs and engine files
  npufleet.ascend.generation:
    specs: "{{ plan_result.work.specs[inventory_hostname] }}"
    launcher: "{{ lookup('ansible.builtin.file', role_path ~ '/files/launcher.py', rstrip=false) }}"
  when: inventory_hostname in plan_result.work.specs
  any_errors_fatal: true

- name: Write secrets
  npufleet.ascend.generation_secrets:
    specs: "{{ plan_result.work.specs[inventory_hostname] }}"
    sealed: "{{ __plan_inventory.sealed[inventory_hostname] }}"
  when:
    - inventory_hostname in plan_result.work.specs
    - inventory_hostname in __plan_inventory.sealed
  no_log: true
  any_errors_fatal: true
