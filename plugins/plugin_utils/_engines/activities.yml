---
# What an engine was doing when it raised an exception, told from the frames of the traceback.
#
# A frame is searched as PATH:FUNCTION, in lower case, for the regular expression `frames`. Of each list, the entry that
# matches the innermost frame counts. The remedies are things to try: a traceback says where, and not why.

# The step of the start, or serving.
phases:
  - doing: checking its settings
    frames: ':(create_engine_config|check_and_update_config|check_server_args|prepare_server_args|init_ascend_config)$'
    remedy: compare args and env with the vendor's guide for this model and release
  - doing: opening its devices
    frames: ':(_?init_device|set_device|_lazy_init)$'
    remedy: run preflight.yml, and check that the driver suits the image
  - doing: connecting its ranks
    frames: ':(_?init_(worker_)?distributed_environment|init_process_group|initialize_model_parallel|init_torch_distributed)$'
    remedy: see the other members' logs, and run preflight.yml with ascend_ping_matrix=true
  - doing: building the model
    frames: ':(_?initialize_model|load_model)$'
    remedy: check that this release supports the model and its quantisation
  - doing: loading the weights
    frames: ':(load_weights|weight_loader|process_weights_after_loading|\w{1,30}_weights_iterator)$'
    remedy: check that the weights were exported for this engine and release, and that they suit tp
  - doing: running its first batch, to measure memory
    frames: ':(profile_run|determine_available_memory|determine_num_available_blocks)$'
    remedy: try a smaller batch, and switch optional features off
  - doing: setting up the KV cache
    frames: ':(initialize_kv_cache\w{0,10}|get_kv_cache_configs?|init_memory_pool|register_kv_caches)$'
    remedy: check the cache's type and block size, or use a shorter context
  - doing: compiling or capturing graphs
    frames: ':(capture_model|compile_or_warm_up_model|init_device_graphs|capture_one_batch_size)$'
    remedy: try it without graphs (--enforce-eager; in SGLang --disable-cuda-graph)
  - doing: serving a request
    frames: ':(execute_model|sample_tokens|run_batch|create_chat_completion|create_completion)$'
    remedy: find the request that came just before, and try a newer image

# The feature whose code raised the exception. Modules that every forward pass goes through are left out.
features:
  - doing: LoRA adapters
    frames: '/lora/|punica'
    remedy: try it without the adapters, or with a lower rank or tp
  - doing: speculative decoding
    frames: '/spec_decode/|/speculative/|_(mtp|nextn|dspark)\.py:|rejection_sampler'
    remedy: try it without speculative decoding
  - doing: KV transfer
    frames: '/kv_transfer/|/disaggregation/|mooncake|llmdatadist'
    remedy: see the log of the other side, or of the pool's master
  - doing: the experts of a MoE model
    frames: '/fused_moe|/moe/|token_dispatcher|/eplb/'
    remedy: try it without expert parallelism
  - doing: quantised layers
    frames: '/quantization/'
    remedy: check that this release runs this kind of quantisation on this chip
  - doing: images, video or sound
    frames: '/multimodal/|mm_encoder|:(embed_multimodal|get_multimodal_embeddings)$'
    remedy: try it with text alone, or with fewer and smaller images
  - doing: linear attention
    frames: '/mamba/|/fla/|gated_delta|gdn'
    remedy: check that this release supports the model on this chip
  - doing: attention
    frames: '/attention/'
    remedy: try the default block size and cache type, without context parallelism
  - doing: tool calls or reasoning
    frames: '/tool_parsers/|/function_call/|/reasoning/'
    remedy: check that the parser suits the model
  - doing: structured output
    frames: '/structured_output/|/constrained/|xgrammar'
    remedy: check the request's schema, or try another grammar backend
  - doing: the tokenizer
    frames: 'tokenization_|/tokenizers?/|/tokenizer\.py:'
    remedy: copy the tokenizer's files from the original model, or use a newer image
  - doing: the model's own Python files
    frames: '/transformers_modules/'
    remedy: use an image whose Transformers suits the model
