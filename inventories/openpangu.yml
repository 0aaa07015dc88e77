---
# openPangu Embedded 1B on one device, as its deployment guide has it: an older image, patched before each start.
# The host keeps the vllm-ascend 0.9.2rc1 archive and the model repository's inference/ directory in /data/pangu.
ascend:
  hosts:
    npu-01: {ansible_host: 192.0.2.11}
  vars:
    ascend_hardware: Atlas 800T A2
    ascend_services:
      pangu:
        engine: vllm
        image: quay.io/ascend/vllm-ascend:v0.9.1-dev
        engine_version: "0.9.2"  # What setup installs, not what the tag says.
        model: /data/pangu_embedded_1b
        served_name: pangu_embedded_1b
        devices: [0]
        port: 8080
        container:
          mounts:
            - /data/pangu:/patches:ro
        setup:
          - pip install --no-deps vllm==0.9.2 pybase64==1.4.1
          - tar -zxf /patches/vllm-ascend-0.9.2rc1.tar.gz -C /vllm-workspace/vllm-ascend/ --strip-components=1
          - export PYTHONPATH=/vllm-workspace/vllm-ascend/:${PYTHONPATH}
          - yes | cp -r /patches/inference/vllm_ascend/* /vllm-workspace/vllm-ascend/vllm_ascend/
        env:
          VLLM_USE_V1: 1
        # Pasted as it is: the keys above stand in for its shell variables.
        args: |
          vllm serve $LOCAL_CKPT_DIR \
              --served-model-name $SERVED_MODEL_NAME \
              --tensor-parallel-size 1 \
              --trust-remote-code \
              --host $HOST \
              --port $PORT \
              --max-num-seqs 32 \
              --max-model-len 32768 \
              --max-num-batched-tokens 4096 \
              --tokenizer-mode "slow" \
              --dtype bfloat16 \
              --distributed-executor-backend mp \
              --gpu-memory-utilization 0.93 \
              --no-enable-prefix-caching \
              --no-enable-chunked-prefill \
        listen: 0.0.0.0
