---
- name: Observe the hosts
  npufleet.ascend.observe:
    survey: "{{ lookup('npufleet.ascend.work', '__plan_inventory.surveys', inventory_hostname) }}"
  when: lookup('npufleet.ascend.work', '__plan_inventory.surveys', inventory_hostname) is truthy
  register: __plan_observed
  # A host that does not answer becomes a finding, and freezes only its own replicas.
  ignore_unreachable: true
  failed_when: false

- name: Plan and validate
  ansible.builtin.import_tasks: decide.yml
  vars:
    __plan_stage: observed

- name: Look closer at what is about to start
  ansible.builtin.include_tasks: inspect.yml
  when: lookup('npufleet.ascend.work', 'work.has.inspections')
