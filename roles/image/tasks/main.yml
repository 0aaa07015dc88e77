---
- name: Pull or load images
  npufleet.ascend.image:
    images: "{{ plan_result.work.pulls[inventory_hostname] }}"
  when: inventory_hostname in plan_result.work.pulls
  register: __image_pulled
  ignore_unreachable: true
  any_errors_fatal: true

- name: Take the images into the plan, and bring the weights
  ansible.builtin.include_role:
    name: npufleet.ascend.plan
    tasks_from: after_pull
  when: plan_result.work.pulls | length > 0 or plan_result.work.weights | length > 0
