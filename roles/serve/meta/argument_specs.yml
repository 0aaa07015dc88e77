---
argument_specs:
  main:
    short_description: Start, replace, stop or remove replicas
    description:
      - Carries out the work that the role C(plan) decided, after C(image) and C(gateway) if the job is V(deploy).
      - A replica counts as started when all of its members run and it has answered a real request.
      - Replicas are drained at the gateways first. One that fails is rolled back, and the run stops with the cause.
      - For the job V(logs) it only collects logs.
    options: {}
