---
- name: Collect logs
  ansible.builtin.include_tasks: logs.yml
  when: lookup('npufleet.ascend.work', 'work.has.logs')

- name: Change the replicas
  ansible.builtin.include_tasks: change.yml
  when: lookup('npufleet.ascend.work', 'work.has.changes')

- name: Fail for what could not be done
  npufleet.ascend.conclude:
  run_once: true
