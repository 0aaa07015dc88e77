---
- name: Bring the weights
  ansible.builtin.include_tasks: bring.yml
  when: plan_result.work.weights | length > 0
