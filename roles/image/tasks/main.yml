---
- name: Bring what the hosts lack
  ansible.builtin.include_tasks: deliver.yml
  when: lookup('npufleet.ascend.work', 'work.has.deliveries')
