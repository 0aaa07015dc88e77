---
# DeepSeek-R1 W8A8 on two Atlas 800I A2 servers, with the sizes and variables that Huawei gives for short contexts.
ascend:
  hosts:
    npu-01: {ansible_host: 192.0.2.11, ascend_device_ips: 198.51.100.11-198.51.100.18}
    npu-02: {ansible_host: 192.0.2.12, ascend_device_ips: 198.51.100.21-198.51.100.28}
  vars:
    ascend_hardware: Atlas 800I A2
    ascend_services:
      deepseek:
        engine: mindie
        image: swr.cn-south-1.myhuaweicloud.com/ascendhub/mindie:2.3.0-800I-A2-py311-openeuler24.03-lts
        model: /data/DeepSeek-R1-W8A8
        served_name: DeepSeek-R1
        parallel: {dp: 2, tp: 8, moe_tp: 4, moe_ep: 4}
        args:
          max-seq-len: 16384
          npu-memory-fraction: 0.92
          enable-multi-token-prediction: true
        env:
          HCCL_ALGO: "level0:NA;level1:pipeline"
          HCCL_BUFFSIZE: 64
          HCCL_CONNECT_TIMEOUT: 3600
          OMP_NUM_THREADS: 10
          TASK_QUEUE_ENABLE: 2
        verify:
          prompt: What is the capital of France?
          expect: Paris
