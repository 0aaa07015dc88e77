---
argument_specs:
  main:
    short_description: Write Prometheus targets and alert rules for every replica and gateway
    description:
      - Runs after the role C(plan), with C(plan_job=monitoring).
      - Writes into C(ascend_monitoring_dir) on each host of the group C(ascend_monitoring), or without one on the controller.
      - It neither installs nor reloads Prometheus, and changes no replica.
      - The work is delegated, so a C(--limit) need not name the monitoring hosts.
    options: {}
