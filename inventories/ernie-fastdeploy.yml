---
# ERNIE 4.5 on FastDeploy, which has released no image for Ascend: the image here is one that you have built.
ascend:
  hosts:
    npu-01: {ansible_host: 192.0.2.11}
    npu-02: {ansible_host: 192.0.2.12}
    npu-03: {ansible_host: 192.0.2.13}
    npu-04: {ansible_host: 192.0.2.14}
  vars:
    ascend_hardware: a2
    ascend_services:
      ernie:  # One replica across two servers.
        engine: fastdeploy
        image: registry.example.com/fastdeploy-npu:2.1.0
        model: /data/ERNIE-4.5-300B-A47B-Paddle
        hosts: [npu-01, npu-02]
        parallel: {tp: 16}
        args: --max-model-len 32768 --max-num-seqs 32 --quantization wint8
      ernie-split:  # Prefill and decode on a server each. They meet in a Redis that you run.
        engine: fastdeploy
        image: registry.example.com/fastdeploy-npu:2.1.0
        model: /data/ERNIE-4.5-300B-A47B-Paddle
        args:
          max-model-len: 32768
          quantization: wint4
          scheduler-host: 192.0.2.10
        prefill:
          hosts: npu-03
        decode:
          hosts: npu-04
          args: {max-num-seqs: 128}
