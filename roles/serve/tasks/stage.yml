---
- name: Keep other runs away
  npufleet.ascend.hold:
    hold: "{{ lookup('npufleet.ascend.work', 'hold') }}"
    observed: "{{ lookup('npufleet.ascend.work', 'work.holding.observed', inventory_hostname) }}"
  when: lookup('npufleet.ascend.work', 'work.holding.observed', inventory_hostname) is truthy

# Before the specs, or a member that heals would start with an adapter that cannot be loaded.
- name: Load and unload adapters
  npufleet.ascend.members:
    orders: "{{ lookup('npufleet.ascend.work', 'work.adapters', inventory_hostname) }}"
    hold: "{{ lookup('npufleet.ascend.work', 'hold') }}"
  when: lookup('npufleet.ascend.work', 'work.adapters', inventory_hostname) is truthy

- name: Write specs and engine files
  npufleet.ascend.generation:
    specs: "{{ lookup('npufleet.ascend.work', 'work.specs', inventory_hostname) }}"
    launcher: "{{ dict(__serve_launcher | map('basename') | zip(query('ansible.builtin.file', *__serve_launcher))) }}"
  vars:
    __serve_launcher: "{{ query('ansible.builtin.fileglob', role_path ~ '/files/*.py') }}"
  when: lookup('npufleet.ascend.work', 'work.specs', inventory_hostname) is truthy

- name: Write secrets
  npufleet.ascend.generation_secrets:
    specs: "{{ lookup('npufleet.ascend.work', 'work.specs', inventory_hostname) }}"
    sealed: "{{ lookup('npufleet.ascend.work', '__plan_inventory.sealed', inventory_hostname) }}"
  when: lookup('npufleet.ascend.work', 'work.specs', inventory_hostname) is truthy
  no_log: true
