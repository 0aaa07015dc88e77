---
argument_specs:
  main:
    short_description: Set the NPU network from the inventory
    description:
      - Gives each device the address, netmask, gateway, netdetect address and TLS switch of the C(ascend_device_*)
        variables, as docs/bring-up.md describes. It needs no C(ascend_services).
      - Sets only what differs, and never a device that is serving. A mistake stops it before anything is set.
      - Run it on the whole group C(ascend), with the linear strategy and without C(serial).
    options: {}
