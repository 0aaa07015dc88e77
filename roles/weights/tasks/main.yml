---
- name: Bring the weights
  ansible.builtin.include_tasks: bring.yml
  when: lookup('npufleet.ascend.work', 'work.has.weights')
