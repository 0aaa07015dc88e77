---
# DeepSeek-V3.2 W8A8 on two A3 servers of one super pod. Stating the pod's ids selects rank table 1.2.
# Take them from `npu-smi info -t spod-info -i CARD -c CHIP`; deploy.yml compares them with the hosts.
ascend:
  hosts:
    npu-01:
      ansible_host: 192.0.2.11
      ascend_device_ips: 198.51.100.1-16
      ascend_super_device_ids: >-
        0, 65537, 262146, 327683, 524292, 589829, 786438, 851975,
        1048584, 1114121, 1310730, 1376267, 1572876, 1638413, 1835022, 1900559
    npu-02:
      ansible_host: 192.0.2.12
      ascend_device_ips: 198.51.100.17-32
      ascend_super_device_ids: >-
        4194304, 4259841, 4456450, 4521987, 4718596, 4784133, 4980742, 5046279,
        5242888, 5308425, 5505034, 5570571, 5767180, 5832717, 6029326, 6094863
  vars:
    ascend_hardware: a3
    ascend_super_pod_id: 0
    ascend_services:
      deepseek:
        engine: mindie
        image: registry.example.com/mindie:3.0.0-800I-A3-py311-openeuler24.03-lts
        model: /data/DeepSeek-V3.2-W8A8
        parallel: {dp: 4, tp: 8, moe_tp: 1, moe_ep: 32}
        args:
          npu-memory-fraction: 0.92
          enable-multi-token-prediction: true
          multi-token-prediction-tokens: 2
        mindie_config:
          BackendConfig:
            ModelDeployConfig:
              ModelConfig:
                - backendType: torch
        env:
          HCCL_ALGO: "level0:NA;level1:pipeline"
          HCCL_BUFFSIZE: 1050
