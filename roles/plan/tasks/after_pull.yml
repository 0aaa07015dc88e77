---
- name: Plan again, with the ids of the images
  ansible.builtin.import_tasks: decide.yml
  vars:
    __plan_stage: pulled

- name: Bring the weights that hosts lack
  ansible.builtin.include_role:
    name: npufleet.ascend.weights
  when: lookup('npufleet.ascend.work', 'work.has.weights')
