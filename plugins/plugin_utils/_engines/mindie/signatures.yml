---
# Log lines that explain why MindIE failed. ../signatures.yml explains the keys.
config:
  pattern: |
    missing compulsory field
    Checking Config Failed
    Json file is invalid\. Please check json format
    The value of [\w.]{1,50} (can not be 0|should not be less than)
    cannot be set greater than maxBatchSize
    The size of npuDeviceIds.{0,30} does not equal
  cause: MindIE refuses its config.json
  remedy: correct args or mindie_config as this line says
port:
  pattern: |
    Socket bind failed
    listen port is occupied
  cause: a port is still held
  remedy: end what holds it, or change port
listen:
  pattern: |
    Failed to listen .{0,60} please check if \w{1,12} ip and port
    Failed to start gRPC server on port
  cause: MindIE cannot listen on its address and port; the port is taken, or the address is not this host's
  remedy: end what holds the port, or correct port, listen or ascend_address
lccl_port:
  pattern: |
    Server side (bind|listen) \d{1,5} failed
    Server side recv invalid rank id
  cause: another process has the loopback port on which LCCL's ranks meet, most likely a MindIE that loads at the same time
  remedy: start it again; if that fails, set LCAL_COMM_ID to 127.0.0.1:PORT in env, with 64 free ports from PORT on
lccl_address:
  pattern: 'Multi-machine is not supported at the moment'
  cause: LCAL_COMM_ID names an address other than 127.0.0.1
  remedy: remove it from env
world_size:
  pattern: 'World size must equal to'
  cause: the parallel sizes do not add up to the devices
  remedy: correct parallel
dp_per_node:
  pattern: 'Invalid DP number per node: 0'
  cause: dp is probably below the number of hosts
  remedy: use at least one dp rank for each host
warm_up:
  pattern: 'Warmup failed, because of multimodal'
  cause: the prefill workspace of a multimodal model does not fit
  remedy: lower max-prefill-tokens, set npuMemSize, or use more devices
mindie_cache:
  pattern: |
    Warmup failed\. This could be caused by
    out of memory, need block
    Num_npu_blocks must be non-negative
    Invalid number of NPU blocks
  cause: the memory that is left for the KV cache cannot hold the longest prefill
  remedy: lower max-prefill-tokens and max-seq-len, raise npu-memory-fraction, or use more devices
mindie_features:
  pattern: |
    SplitFuse is not supported when
    Prefix Cache is not supported on D nodes
    Memory decoding is not supported when
    is not compatible with split inference
  cause: two of MindIE's features cannot be used together
  remedy: remove one of those that this line names from args
mindie_dtype:
  pattern: '`torch_dtype` is only supported for type'
  cause: the model's config.json has no torch_dtype that MindIE takes
  remedy: give dtype in args
mindie_export:
  pattern: |
    only supported for value 0, 64
    group_size.{0,40} (is invalid|unsupported|only support)
  cause: the weights are quantised for another engine
  remedy: use an export for MindIE
quantize:
  pattern: 'linear type not matched'
  cause: the model's config.json has no quantize field
  remedy: add it, with the type in the description file's name
file_mode:
  pattern: |
    Check_path: config\.json failed
    Check path:.{0,300}(owner id diff|required no greater than|is a link)
    Check (Other|Owner)? group permission failed
    current user does not have permission to access the path
  cause: MindIE refuses a file's owner or mode
  remedy: give the model's files mode 640 and its directory 750, owned by the container's user
symbolic_link:
  pattern: path should not be a symbolic link
  cause: MindIE refuses a symbolic link among the model's files, as a hub's cache has them
  remedy: copy the files themselves; model_source does
world_writable:
  pattern: 'should not be writable by others'
  cause: MindIE refuses a file that everybody may write
  remedy: run `chmod -R o-w` on the model's directory
certificate:
  pattern: tlsCert(?!:)
  cause: HTTPS is on, and its certificate is missing
  remedy: give the key tls, and remove certificates' paths from mindie_config
certificate_copy:
  pattern: 'The certificates cannot be copied'
  cause: the container's user cannot write MindIE's install directory, where certificates must be
  remedy: remove container.user, or use an image in which that user owns the directory
motor_missing:
  pattern: 'This image holds neither .{0,200}mindie_motor_'
  cause: the image lacks MindIE Motor, which pairs prefill with decode
  remedy: set router.image to an image that has it
global_rank_table:
  pattern: |
    Load rank table failed
    Read global rank table file .{0,200} failed
  cause: MindIE's controller refuses the global rank table
  remedy: correct the address or id that the lines before this one name
controller_state:
  pattern: 'Failed to load process file during server cluster recovery'
  cause: the controller has no record of the roles that the servers hold
  remedy: run stop.yml and then deploy.yml for the whole service
kv_link:
  pattern: 'Link failed for instance id: \d{1,20} with error code'
  cause: prefill and decode could not link their devices
  remedy: status.yml translates the code; run preflight.yml with ascend_ping_matrix=true
mindie_tensor:
  pattern: weight [\w.]{1,120} does not exist
  cause: a tensor is missing from the weights, as when they are quantised otherwise than config.json says
  remedy: use an export for MindIE, check quantize in its config.json, and verify the shards
pull_kv:
  pattern: Pull kv (cache )?failed
  cause: decode could not pull the KV cache from prefill in time; the NPUs' network is poor, or prefill died
  remedy: see the prefill replica's log; run preflight.yml with ascend_ping_matrix=true, and check the optics
  kind: symptom
too_few_servers:
  pattern: 'number of available nodes \d{1,4} is less than'
  cause: the controller reaches fewer than two servers
  remedy: see the servers' logs, and any firewall before their management ports
  kind: symptom
tokenizer:
  pattern: |
    Failed to get vocab size from tokenizer wrapper
    safe_get_\w{1,20}_from_pretrained failed
    Get instance from \w{1,60} failed
  cause: the tokenizer or the model's config did not load
  remedy: check trust-remote-code, the files and their modes, and that the image's transformers is new enough for the model
  kind: symptom
master:
  pattern: 'Failed to establish connection to master'
  cause: the leader did not listen within two minutes
  remedy: see the leader's log, and any firewall between the hosts
  kind: symptom
mindie_start:
  pattern: |
    Failed to init (engine|endpoint)
    LLMInferEngine failed to init
    LLMPythonModel initializes fail
    Failed to start http wrapper
  cause: MindIE's engine did not start, and this line does not say why
  remedy: see the lines before it, and the files under ~/mindie/log in the container, which logs.yml reads
  kind: aftermath
