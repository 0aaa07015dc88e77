---
argument_specs:
  main:
    short_description: "Internal: the tasks of maintain.yml and driver.yml"
    description:
      - Takes hosts out of service a few at a time, runs tasks on them, checks them, and has them serve again.
      - It is not an interface, and may change in any release. Import one of the two playbooks.
    options: {}
