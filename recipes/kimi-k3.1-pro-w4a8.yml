---
name: kimi-k3.1-pro-w4a8
revision: 1
source: https://github.com/vllm-project/vllm-ascend/blob/v0.35.0rc1/docs/source/tutorials/models/Kimi-K3.1-Pro.md
model:
  ids: [Eco-Tech/Kimi-K3.1-Pro-w4a8]
  quantisation: w4a8
variants:
  - hardware: a3
    engine: vllm
    profile: prefill-decode
    # The source also speculates with a second model, which is left out. So is --use-replayssm, which takes another path
    # without speculation.
    service:
      image: "quay.io/ascend/vllm-ascend:v0.35.0rc1-a3"
      connector: pull
      prefill:
        parallel: {tp: 1, pp: 4, cp: 16, dcp: 16, ep: true}
        args: {
          quantization: ascend, enable-auto-tool-choice: true, reasoning-parser: kimi_k3, tool-call-parser: kimi_k3,
          tokenizer-mode: kimi_k3, seed: 1024, max-model-len: 204800, max-num-batched-tokens: 8192, max-num-seqs: 32,
          enforce-eager: true, trust-remote-code: true, gpu-memory-utilization: 0.9, block-size: 768,
          cp-kv-cache-interleave-size: 768, num-gpu-blocks-override: 246, kv-cache-dtype: int8,
          attention-config.indexer_kv_dtype: int8, mm-encoder-tp-mode: data, mm-processor-cache-gb: 1,
          skip-mm-profiling: true, enable-prefix-caching: true,
          additional-config: {
            multistream_overlap_shared_expert: false, enable_fused_mc2: 2,
            enable_shared_expert_dp: false},
          limit-mm-per-prompt: {vision_chunk: 2}}
        env: {
          HCCL_BUFFSIZE: 2048, HCCL_CONNECT_TIMEOUT: 1200, PYTORCH_NPU_ALLOC_CONF: "expandable_segments:True",
          PYTHONHASHSEED: 0, VLLM_USE_V2_MODEL_RUNNER: 1, VLLM_ENGINE_READY_TIMEOUT_S: 1800,
          VLLM_SSM_CONV_STATE_LAYOUT: SD, VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS: 30000,
          VLLM_PP_LAYER_PARTITION: "24,24,24,21", FLA_STABLE_DEBUG_DESC: 0}
      decode:
        executor: external
        parallel: {tp: 16, dp: 4, dcp: 16, ep: true}
        args: {
          quantization: ascend, enable-auto-tool-choice: true, reasoning-parser: kimi_k3, tool-call-parser: kimi_k3,
          tokenizer-mode: kimi_k3, cp-kv-cache-interleave-size: 768, block-size: 768, seed: 1024, max-model-len: 204800,
          max-num-batched-tokens: 8192, max-num-seqs: 32, trust-remote-code: true, gpu-memory-utilization: 0.8,
          kv-cache-dtype: int8, attention-config.indexer_kv_dtype: int8, mm-encoder-tp-mode: data,
          mm-processor-cache-gb: 1, skip-mm-profiling: true, compilation-config: {cudagraph_mode: FULL_DECODE_ONLY},
          enable-prefix-caching: true, additional-config: {
            multistream_overlap_shared_expert: true, enable_mlapo: true,
            scheduler_config: {recompute_scheduler_enable: true}},
          limit-mm-per-prompt: {vision_chunk: 2}}
        env: {
          HCCL_OP_EXPANSION_MODE: AIV, HCCL_BUFFSIZE: 1024, HCCL_CONNECT_TIMEOUT: 1200,
          PYTORCH_NPU_ALLOC_CONF: "expandable_segments:False", PYTHONHASHSEED: 0, VLLM_USE_V2_MODEL_RUNNER: 1,
          VLLM_ENGINE_READY_TIMEOUT_S: 1800, VLLM_SSM_CONV_STATE_LAYOUT: SD, VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS: 30000,
          FLA_STABLE_DEBUG_DESC: 0}
