---
argument_specs:
  main:
    short_description: "Internal: the loop in which the other roles call the hosts"
    description: It may change in any release; use the other roles.
    options:
      steps_until:
        description: The last role whose work is to be done.
        type: str
        required: true
