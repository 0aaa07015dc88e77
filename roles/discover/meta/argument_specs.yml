---
argument_specs:
  main:
    short_description: Write an inventory of the live hosts
    description:
      - Reads the hosts, and writes their variables to C(ascend_inventory_file) on the controller, as docs/bring-up.md
        describes. It changes no host, and needs no C(ascend_services).
      - Replaces a different file only if C(ascend_overwrite) is true.
      - Run it on the whole group C(ascend), with the linear strategy and without C(serial).
    options: {}
