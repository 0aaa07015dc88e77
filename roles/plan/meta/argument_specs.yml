---
# The ascend_* variables are not listed as options: Ansible would stop at the first bad one, and print secrets.
argument_specs:
  main:
    short_description: Validate the inventory, compare it with the hosts, and decide the work
    description:
      - Reads C(ascend_services) and the host variables of the group C(ascend), as docs/inventory.md describes them.
      - Prints the layout and the findings, and fails if an error forbids going on. It changes no host.
      - Leaves C(plan_result) for the roles C(image) and C(serve). C(plan_result.endpoints) has each service's URLs.
      - Run it on the whole group C(ascend), with the linear strategy and without C(serial).
    options:
      plan_job:
        description: The playbook whose job to plan. V(plan) contacts no host.
        type: str
        choices: [plan, preflight, deploy, weights, status, monitoring, logs, restart, stop, remove, rollback, history, benchmark,
                  evaluate]
        default: deploy
