---
- name: Pull or load images
  npufleet.ascend.image:
    images: "{{ lookup('npufleet.ascend.work', 'work.pulls', inventory_hostname) }}"
  when: lookup('npufleet.ascend.work', 'work.pulls', inventory_hostname) is truthy
  register: __image_pulled
  ignore_unreachable: true
  any_errors_fatal: true

- name: Take the images into the plan, and bring the weights
  ansible.builtin.include_role:
    name: npufleet.ascend.plan
    tasks_from: after_pull
