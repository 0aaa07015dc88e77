---
argument_specs:
  main:
    short_description: Install or upgrade the NPU driver and firmware
    description:
      - Checks what the vendor's installers need, runs them in the vendor's order, and reboots if they ask for it.
      - Passes over a host that runs these versions, and refuses one whose devices are in use.
      - It drains nothing, and works on all hosts of the play at once. For hosts that serve, use C(driver.yml).
    options: &options
      ascend_driver:
        description: The vendor's files on the controller, under their own names.
        type: dict
        required: true
        options:
          package: {description: The driver's C(.run) file., type: path, required: true}
          firmware: {description: The firmware's C(.run) file. Without it the firmware stays., type: path}
  prepare:
    short_description: Only check the host, and copy the packages to it
    description: A host may serve meanwhile.
    options: *options
