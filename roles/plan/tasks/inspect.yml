---
- name: Inspect weights, images and networks
  npufleet.ascend.inspect_host:
    order: "{{ lookup('npufleet.ascend.work', 'work.inspections', inventory_hostname) }}"
  when: lookup('npufleet.ascend.work', 'work.inspections', inventory_hostname) is truthy
  register: __plan_inspected
  ignore_unreachable: true
  failed_when: false

- name: Inspect the gateways' hosts
  npufleet.ascend.inspect_gateways:
    order: "{{ lookup('npufleet.ascend.work', 'work.gateway_inspections', __plan_gateway) }}"
  loop: "{{ lookup('npufleet.ascend.work', 'work.gateways_to_inspect') }}"
  loop_control:
    loop_var: __plan_gateway
  delegate_to: "{{ __plan_gateway }}"
  run_once: true
  register: __plan_gateways_inspected
  failed_when: false

- name: Plan and validate, with what was found
  ansible.builtin.import_tasks: decide.yml
  vars:
    __plan_stage: inspected
