---
# The NPU servers. These are documentation addresses: put in your own.
ascend:
  hosts:
    npu-01: {ansible_host: 192.0.2.11}
    npu-02: {ansible_host: 192.0.2.12}
    npu-03: {ansible_host: 192.0.2.13}
    npu-04: {ansible_host: 192.0.2.14}
  vars:
    ansible_user: root
    ascend_hardware: a2
# The hosts that clients call. An NPU server may be one of them.
ascend_gateway:
  hosts:
    gw-01: {ansible_host: 192.0.2.10}
  vars:
    ansible_user: root
