---
- name: Write an inventory of the live hosts
  vars: {plan_job: discover, steps_until: plan}
  block:
    - name: Read the hosts
      ansible.builtin.import_role: {name: npufleet.ascend.steps, tasks_from: begin, rolespec_validate: false}

    - name: Do the rest
      ansible.builtin.import_role: {name: npufleet.ascend.steps, rolespec_validate: false}
