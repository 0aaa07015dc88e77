---
# Log lines from CANN, HCCL and the launcher that explain why any engine failed to start.
# Each has a name, a pattern (a Python regular expression), a cause and a remedy. `is_symptom` marks a line that may
# only follow from another failure. Causes are tried before symptoms, each in the order of the files: the engines' first.
chip:
  pattern: 'of bin package does not match the current device'
  cause: the image was built for another chip
  remedy: use the variant for this hardware, such as -a3 or -310p
platform:
  pattern: 'image''s platform .* does not match|exec format error'
  cause: the image is for another CPU architecture
  remedy: pull or save it with this host's --platform
model_type:
  pattern: 'does not recognize this architecture|unsupported model type|Model architectures .* are not supported'
  cause: the image is older than the model
  remedy: use a newer image
kernel:
  pattern: 'does not support opType'
  cause: this release has no kernel for the model on this chip
  remedy: use another model, chip or release
device_ip:
  pattern: 'device_ip is invalid in ranktable'
  cause: a device has no usable address
  remedy: set it with hccn_tool
hccn_mount:
  pattern: '''device[ _]ip'' is not set correctly|Failed to get device ip from hccn\.conf'
  cause: HCCL cannot read the devices' addresses
  remedy: check that the host has /etc/hccn.conf and hccn_tool, and mount both
rank_table:
  pattern: 'Config_Error_Ranktable|EI0014|Ranktable file is (invalid|not exist)'
  cause: HCCL refuses the rank table, or lacks the driver's topology files
  remedy: remove a stale /etc/hccl_rootinfo.json; mount the whole driver directory
stale_address:
  pattern: 'HcclCommPrepare fail, ret: 0x9'
  cause: an address in /etc/hccn.conf is not the device's
  remedy: set the address again with hccn_tool
link:
  pattern: 'EJ0002'
  cause: an NPU link is down
  remedy: check its cable, optics and switch port
tls:
  pattern: 'EI0016'
  cause: the devices' TLS switches differ
  remedy: set them alike with `hccn_tool -i N -tls -s enable 0`
peer:
  pattern: 'EI0006|wait socket establish timeout|LINK_ERROR_INFO'
  cause: a peer died or came late, there is no route to it, or the TLS switches differ
  remedy: run preflight.yml with ascend_ping_matrix=true
  is_symptom: true
cabling:
  pattern: 'HcclAllocComResourceByTiling|aclnnMoeDistributeDispatchV4'
  cause: links between hosts failed, as they do when servers are cabled back to back
  remedy: use a switch, or keep expert parallelism inside a host; run preflight.yml with ascend_ping_matrix=true
  is_symptom: true
hccl_port:
  pattern: 'EJ0003|EI0019|specific port\[16666\] fail'
  cause: a port of HCCL is taken
  remedy: give the service its own HCCL_IF_BASE_PORT, or say share_devices
gloo:
  pattern: 'SO_ERROR: Connection refused'
  cause: Gloo chose the wrong interface, or a peer died
  remedy: check ascend_address and ascend_interface
  is_symptom: true
device_held:
  pattern: 'ret is -80(05|20)'
  cause: another container holds the device
  remedy: stop it, or choose other devices
previous_process:
  pattern: 'EJ0001'
  cause: the previous process has not left the device yet
  remedy: wait 10 s and deploy again
device_open:
  pattern: '(code|result|ret)\D{0,6}507033\b'
  cause: the device cannot be opened
  remedy: check its health with `npu-smi info`
device_index:
  pattern: 'input data rang\[0-|Set visible device failed'
  cause: a physical id was used where the container counts from 0
  remedy: remove hand-set device variables, and use devices
driver_library:
  pattern: 'lib(ascend_hal|hccl|atb)\.so.*(cannot open|not found|No such file)'
  cause: the driver is not mounted, or the image lacks CANN or NNAL
  remedy: check the driver's installation and the image
shm:
  pattern: 'exceeds memory available in /dev/shm'
  cause: shared memory is too small
  remedy: raise container.shm_size
bfloat16:
  pattern: '(?i)(not support|not implemented for).*DT_BFLOAT16(?!,DT_|\])|DT_BFLOAT16.*not support'
  cause: this chip has no bfloat16
  remedy: use dtype float16
buffer:
  pattern: 'HCCL_BUFFSIZE\w* is too SMALL'
  cause: HCCL's buffer is too small for this MoE model
  remedy: set env.HCCL_BUFFSIZE to the size in this line
buffer_overrun:
  pattern: 'DDR address of the MTE instruction is out of range'
  cause: a kernel overran its memory; with expert parallelism, often HCCL's buffer
  remedy: raise env.HCCL_BUFFSIZE
old_driver:
  pattern: 'alloc sq cq fail'
  cause: the driver is too old for graph capture
  remedy: install HDK 25.5.1 or later, or use --enforce-eager
user:
  pattern: 'getpwuid\(\): uid not found'
  cause: the image has no entry for container.user
  remedy: add the user to the image, or set env.USER
weights_file:
  pattern: '(FileNotFoundError|No such file).*\.safetensors|SafetensorError'
  cause: a shard is missing or damaged
  remedy: copy the weights again
model_code:
  pattern: 'Could not locate the \S+\.py'
  cause: a Python file that config.json names is missing
  remedy: copy it from the original model
out_of_memory:
  pattern: 'NPU out of memory'
  cause: the device ran out of memory
  remedy: use more devices, a shorter context or smaller batches
hang:
  pattern: '\[launcher\] failed: the engine has neither'
  cause: the engine hung, and was restarted
  remedy: if it was only slow, raise verify.hung_after
  is_symptom: true
setup:
  pattern: '\[launcher\] failed: setup'
  cause: a line of setup failed
  remedy: see the lines before this one
  is_symptom: true
program:
  pattern: '\[launcher\] failed: (cannot start|prepare)'
  cause: the image does not hold this engine
  remedy: check image and engine
  is_symptom: true
