---
- name: Keep other runs away
  npufleet.ascend.generation:
    hold: "{{ lookup('npufleet.ascend.work', 'hold') }}"
    observed: "{{ lookup('npufleet.ascend.work', 'work.holding.observed', inventory_hostname) }}"
  when: lookup('npufleet.ascend.work', 'work.holding.observed', inventory_hostname) is truthy

- name: Load and unload adapters
  npufleet.ascend.members:
    orders: "{{ lookup('npufleet.ascend.work', 'work.adapters', inventory_hostname) }}"
    hold: "{{ lookup('npufleet.ascend.work', 'hold') }}"
  when: lookup('npufleet.ascend.work', 'work.adapters', inventory_hostname) is truthy
