---
argument_specs:
  main:
    short_description: Collect tool output, logs and findings into one masked file
    description:
      - Writes C(bug-report.txt) into C(ascend_logs_dir) on the controller, with addresses, host names, serial numbers
        and secrets masked.
      - It changes no host, and goes on when the inventory has errors or a host is down.
      - Run it on the groups C(ascend) and C(ascend_gateway), with the linear strategy and without C(serial).
    options: {}
