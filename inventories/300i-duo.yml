---
# Two Atlas 300I Duo cards, which the host shows as four devices. These cards work on one host only, and in float16.
ascend:
  hosts:
    npu-01: {ansible_host: 192.0.2.11}
  vars:
    ascend_hardware: 300I Duo
    ascend_devices: 0-3
    ascend_services:
      qwen:
        engine: vllm
        image: quay.io/ascend/vllm-ascend:v0.23.0-310p
        # These weights are sharded beforehand, for one value of tp.
        model: /data/Qwen3-32B-W8A8SC-TP4
        parallel: {tp: 4}
        args:
          quantization: ascend
          load-format: sharded_state
          max-model-len: 20480
          max-num-seqs: 32
          gpu-memory-utilization: 0.9
          enable-prefix-caching: false
          additional-config:
            ascend_compilation_config: {enable_npugraph_ex: false}
          compilation-config:
            cudagraph_mode: FULL_DECODE_ONLY
            cudagraph_capture_sizes: [16, 32]
