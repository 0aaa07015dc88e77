---
name: qwen3-vl-reranker-8b
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.30.0rc2/docs/source/tutorials/models/Qwen3-VL-Reranker.md
model:
  ids: [Qwen/Qwen3-VL-Reranker-8B]
  quantisation: none
variants:
  - hardware: a2
    engine: vllm
    profile: throughput
    # The source has the reader write the template to a file. This is vLLM's own, from its sources in the image.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2"
      task: rerank
      parallel: {tp: 1}
      args: &args1 {
        hf-overrides: {
          architectures: [Qwen3VLForSequenceClassification], classifier_from_token: ["no", "yes"],
          is_original_qwen3_reranker: true},
        chat-template: "/vllm-workspace/vllm/examples/pooling/score/template/qwen3_vl_reranker.jinja",
        max-model-len: 1024}
  - hardware: a3
    engine: vllm
    profile: throughput
    # The source has the reader write the template to a file. This is vLLM's own, from its sources in the image.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-a3"
      task: rerank
      parallel: {tp: 1}
      args: *args1
  - hardware: "310p"
    engine: vllm
    profile: throughput
    # The source has the reader write the template to a file. This is vLLM's own, from its sources in the image.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.30.0.post2-310p"
      task: rerank
      parallel: {tp: 1}
      args: {
        hf-overrides: {
          architectures: [Qwen3VLForSequenceClassification], classifier_from_token: ["no", "yes"],
          is_original_qwen3_reranker: true},
        chat-template: "/vllm-workspace/vllm/examples/pooling/score/template/qwen3_vl_reranker.jinja",
        compilation-config: {cudagraph_capture_sizes: [1024, 512]},
        additional-config: {ascend_compilation_config: {fuse_norm_quant: false}}, dtype: float16, max-model-len: 1024}
