---
ascend_services:
  deepseek:
    recipe: deepseek-r1-w8a8@2
    model: "{{ lab_models.moe }}"
    hosts: npu-01,npu-02
  qwen:
    recipe: qwen3-32b@2
    image: "{{ lab_images.mindie_wheel }}"
    model: "{{ lab_models.dense }}"
    hosts: npu-03,npu-04
    replicas: 2
ascend_endpoint:
  teams:
    search: {keys: [demo-key]}
ascend_image_mirrors: {quay.io: "{{ lab_registry }}"}
