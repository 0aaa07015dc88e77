---
- name: Collect logs
  ansible.builtin.include_tasks: logs.yml
  when: plan_result.work.logs | length > 0

- name: Change the replicas
  ansible.builtin.include_tasks: change.yml
  when: plan_result.work.waves | length > 0 or plan_result.work.gateways | length > 0

- name: Fail for what could not be done
  npufleet.ascend.conclude:
  run_once: true
