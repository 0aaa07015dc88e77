---
- name: Inspect weights, images and networks
  npufleet.ascend.inspect_host:
    order: "{{ lookup('npufleet.ascend.work', 'work.inspections', inventory_hostname) }}"
  when: lookup('npufleet.ascend.work', 'work.inspections', inventory_hostname) is truthy
  register: __plan_inspected
  ignore_unreachable: true
  failed_when: false

- name: Plan and validate, with what was found
  ansible.builtin.import_tasks: decide.yml
  vars:
    __plan_stage: inspected
