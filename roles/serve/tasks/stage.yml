---
# Before the specs, or a member that heals would start with an adapter that cannot be loaded.
- name: Change adapters
  ansible.builtin.include_tasks: adapters.yml
  when: lookup('npufleet.ascend.work', 'work.has.adapters')

- name: Keep other runs away, and write specs, files and secrets
  npufleet.ascend.generation:
    hold: "{{ lookup('npufleet.ascend.work', 'hold') }}"
    observed: "{{ lookup('npufleet.ascend.work', 'work.holding.observed', inventory_hostname) }}"
    specs: "{{ lookup('npufleet.ascend.work', 'work.specs', inventory_hostname) }}"
    launcher: "{{ dict(__serve_launcher | map('basename') | zip(query('ansible.builtin.file', *__serve_launcher))) }}"
  vars:
    __serve_launcher: "{{ query('ansible.builtin.fileglob', role_path ~ '/files/*.py') }}"
  when: lookup('npufleet.ascend.work', 'work.holding.observed', inventory_hostname) is truthy
