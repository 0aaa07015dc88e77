---
argument_specs:
  main:
    short_description: Start, replace, stop or remove replicas, wave by wave
    description:
      - Carries out the work that the role C(plan) decided, after the role C(image) if the job is V(deploy).
      - A replica counts as started when all of its members run and it has answered a real request.
      - The run stops at the first replica that fails, and shows its members' last log lines and the first cause.
      - For the job V(logs) it only collects logs.
    options: {}
