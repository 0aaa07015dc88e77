---
# DeepSeek-R1 W8A8 with prefill on two Atlas 800I A2 servers and decode on eight, in the sizes that Huawei gives.
ascend:
  children:
    prefill_hosts:
      hosts:
        npu-01: {ansible_host: 192.0.2.11, ascend_device_ips: 198.51.100.11-198.51.100.18}
        npu-02: {ansible_host: 192.0.2.12, ascend_device_ips: 198.51.100.21-198.51.100.28}
    decode_hosts:
      hosts:
        npu-03: {ansible_host: 192.0.2.13, ascend_device_ips: 198.51.100.31-198.51.100.38}
        npu-04: {ansible_host: 192.0.2.14, ascend_device_ips: 198.51.100.41-198.51.100.48}
        npu-05: {ansible_host: 192.0.2.15, ascend_device_ips: 198.51.100.51-198.51.100.58}
        npu-06: {ansible_host: 192.0.2.16, ascend_device_ips: 198.51.100.61-198.51.100.68}
        npu-07: {ansible_host: 192.0.2.17, ascend_device_ips: 198.51.100.71-198.51.100.78}
        npu-08: {ansible_host: 192.0.2.18, ascend_device_ips: 198.51.100.81-198.51.100.88}
        npu-09: {ansible_host: 192.0.2.19, ascend_device_ips: 198.51.100.91-198.51.100.98}
        npu-10: {ansible_host: 192.0.2.20, ascend_device_ips: 198.51.100.101-198.51.100.108}
  vars:
    ascend_hardware: Atlas 800I A2
    ascend_services:
      deepseek:
        engine: mindie
        image: swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:3.0.0-800I-A2-py311-openeuler24.03-lts
        model: /data/DeepSeek-R1-W8A8
        served_name: DeepSeek-R1
        args:
          max-seq-len: 2560
          max-input-token-len: 2048
          max-prefill-tokens: 4096
          npu-memory-fraction: 0.92
          enable-multi-token-prediction: true
          models:
            deepseekv2:
              kv_cache_options: {enable_nz: true}
        env:
          OMP_NUM_THREADS: 8
        prefill:
          hosts: prefill_hosts
          parallel: {dp: 2, tp: 8, moe_tp: 4, moe_ep: 4}
          args: {max-link-num: 4096, max-prefill-batch-size: 16}
          env:
            HCCL_ALGO: "level0:NA;level1:pipeline"
        decode:
          hosts: decode_hosts
          parallel: {dp: 64, tp: 1, moe_tp: 1, moe_ep: 64}
          args:
            max-link-num: 256
            max-batch-size: 64
            models:
              deepseekv2: {ep_level: 2}
          env:
            HCCL_BUFFSIZE: 512
