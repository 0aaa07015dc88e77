---
argument_specs:
  main:
    short_description: Run each service's HAProxy on the hosts of ascend_gateway
    description:
      - Runs after the role C(plan) and before C(serve), which drains and admits replicas through it.
      - Starts each gateway, or reloads it without losing a request, with the replicas that were verified.
      - The work is delegated, so a C(--limit) need not name the gateway hosts.
    options: {}
