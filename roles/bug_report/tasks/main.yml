---
- name: Collect tool output, logs and findings into one masked file
  vars: {plan_job: bug_report, steps_until: plan}
  block:
    - name: Read the hosts
      ansible.builtin.import_role: {name: npufleet.ascend.steps, tasks_from: begin, rolespec_validate: false}

    - name: Do the rest
      ansible.builtin.import_role: {name: npufleet.ascend.steps, rolespec_validate: false}
