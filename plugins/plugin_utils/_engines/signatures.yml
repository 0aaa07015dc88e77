---
# Log lines that explain why any engine failed: those of the container, Python, transformers, CANN, HCCL and the launcher.
#
# A signature has a name, a pattern, a cause and a remedy. Each line of the pattern is a regular expression, and any one
# is enough. Case, spaces and quotes do not count, nor what a line's prefix holds, and a match may run over line breaks.
# So give every gap a limit, as in .{0,80}: that keeps the time linear. A gap is as short as it can be.
# Begin with plain words, which are fastest.
#
# `kind` says how much a match tells. A better kind wins wherever it stands in the logs:
#   cause      the default
#   symptom    may only follow from another failure
#   general    says what failed, but not why
#   aftermath  says only that something else went wrong; an exception that no signature knows tells more
#   harmless   looks like an error, and is none
# Where several of one kind match the same line, the first wins, and the engines' files come before this one.

# The image and the container
chip:
  pattern: |
    of bin package does not match
    does not match the installed version's device type
    (Can not support|Unsupported) soc_?version
  cause: the image was built for another chip
  remedy: use the image's variant for this hardware, such as -a3 or -310p
platform:
  pattern: |
    image's platform .{0,30} does not match
    exec format error
  cause: the image is for another CPU architecture
  remedy: pull or save it with this host's --platform
device_node:
  pattern: error gathering device information while adding custom device
  cause: a device file such as /dev/davinci0 is missing on the host
  remedy: check that the driver is loaded (`npu-smi info`), and that ascend_devices names only devices that exist
ascend_runtime:
  pattern: 'unknown (or invalid runtime name:|runtime specified) ascend'
  cause: Ascend's Docker runtime is not installed
  remedy: remove --runtime from container.extra_args; the devices are mounted without it
image_layer:
  pattern: 'archive/tar: invalid tar header'
  cause: this host's Docker cannot unpack a layer of the image, as on some Kylin systems
  remedy: pull and save the image on another machine, and give it as image_archive
clone3:
  pattern: |
    pthread_create failed.{0,40} Operation not permitted
    pthread_create failed \(EPERM\)
  cause: the container may not start threads; Docker before 20.10.10 refuses the system call clone3
  remedy: upgrade Docker, or add --security-opt seccomp=unconfined to container.extra_args
threads:
  pattern: |
    can't start new thread
    pthread_create(\(\))? failed
    Thread creation failed
    (fork|thread): (retry: )?Resource temporarily unavailable
    system_error what\(\): Resource temporarily unavailable
  cause: no thread can be started; the container's pids limit is reached (2,048 in Podman), or Docker before 20.10.10 refuses clone3
  remedy: add --pids-limit=-1 to container.extra_args; upgrade an old Docker, or add --security-opt seccomp=unconfined
open_files:
  pattern: Too many open files
  cause: the limit of open files is too low
  remedy: add --ulimit nofile=65536:65536 to container.extra_args
shm:
  pattern: |
    exceeds memory available in /dev/shm
    Insufficient space in /dev/shm
    No space left on device.{0,10} /(dev/shm|psm_|torch_)
    unable to (write to file|allocate shared memory).{0,20} </torch_
    insufficient shared memory
    Available shared memory size is not enough
  cause: shared memory (/dev/shm) is too small
  remedy: raise container.shm_size
disk_full:
  pattern: |
    No space left on device
    Disk quota exceeded
  cause: a disk is full, or /dev/shm is
  remedy: make room where the runtime keeps its containers, or raise container.shm_size
read_only:
  pattern: 'Errno 30\] Read-only file system'
  cause: the engine writes to a read-only mount, such as the model's directory
  remedy: point the cache or output that this line names elsewhere, or add a writable one to container.mounts
host_memory:
  pattern: |
    std::bad_alloc
    Errno 12\] Cannot allocate memory
    unable to mmap .{0,300} Cannot allocate memory
    DefaultCPUAllocator: (can't allocate|not enough) memory
    killed due to (the node running low on memory|memory pressure)
    Out of memory: Killed process
  cause: the host ran out of memory (RAM)
  remedy: free the host's memory, lower the engine's swap space or CPU cache, or raise a --memory in container.extra_args
user:
  pattern: 'getpwuid\(\): uid not found'
  cause: the image has no entry for container.user
  remedy: add the user to the image, or set env.USER
static_tls:
  pattern: cannot allocate memory in static TLS block
  cause: glibc loaded a library, usually libgomp, too late
  remedy: put the library that this line names in env.LD_PRELOAD
driver_library:
  pattern: |
    lib(ascend_hal|drvdsmi_host|dcmi|c_sec)\.so.{0,12} (cannot open|not found|No such file)
  cause: the NPU driver's libraries are not mounted, or not on the library path
  remedy: check the driver in /usr/local/Ascend/driver on the host, and remove LD_LIBRARY_PATH from env
cann_library:
  pattern: |
    lib(hccl|atb|ascendcl|mki|runtime|opapi|acl_op_compiler)\.so:? (cannot open|No such file)
    lib(hccl|atb|ascendcl)\.so not found
    Error: No module named '(tbe|acl)
  cause: the image lacks CANN or NNAL, or their set_env.sh did not take effect
  remedy: use an image with both, and remove LD_LIBRARY_PATH and PYTHONPATH from env
host_library:
  pattern: version `GLIBC_[\d.]{1,8}' not found \(required by /usr/lib64/(lib(urma|ummu|nl)|urma/)
  cause: the host's libraries for Ascend 950's fabric need a newer glibc than the image has
  remedy: use an image with a newer system, or mount other builds of them with container.mounts
package_versions:
  pattern: |
    (Import|OS)Error: .{0,250} undefined symbol
    symbol lookup error
    ImportError: .{0,200} version `GLIBC(XX)?_[\d.]{1,8}' not found
    ImportError: cannot import name
    numpy\.dtype size changed
    np\.float_ was removed in the NumPy 2
    operator torchvision::nms does not exist
    is already used by a Transformers config
  cause: the versions of the image's packages do not fit each other, or the model's own code
  remedy: use an official image of a release that supports the model, and remove what setup installs over it
package:
  pattern: |
    ModuleNotFoundError: No module named
    requires the following packages that were not found
    Please install (vllm|sglang)\[
  cause: the image lacks a Python package, which this line names
  remedy: use an image that has it, or install it in setup
flag:
  pattern: 'error: (unrecognized arguments|argument -)'
  cause: the engine refuses a flag or its value
  remedy: correct args for this release
code_versions:
  pattern: |
    got an unexpected keyword argument
    Config' object has no attribute
    AttributeError: module '(vllm|transformers|torch|triton)[\w.]{0,60}' has no attribute
  cause: the versions of the engine, its plugin, transformers and the model's own code or config do not fit each other
  remedy: use an official image of a release that supports the model, and remove what setup installs over it
  kind: general

# The model's files
model_type:
  pattern: |
    does not recognize this architecture
    unsupported model type
    Model architectures .{0,120} are not supported
    Tokenizer class .{1,60} does not exist or is not currently imported
    did not match any variant of untagged enum
  cause: the image is older than the model, and does not know its architecture or tokenizer
  remedy: use a newer image
remote_code:
  pattern: |
    Please pass the argument `trust_remote_code=True`
    set the option `trust_remote_code=True`
    consider setting `trust_remote_code=True`
  cause: the model brings Python code of its own, which the engine may not run
  remedy: if you trust the model, add --trust-remote-code to args
model_code:
  pattern: |
    Could not locate the .{1,80}\.py
    does not appear to have a file named [\w.-]{1,80}\.py
  cause: a Python file that config.json names is missing
  remedy: copy it from the original model
weights_file:
  pattern: |
    No such file or directory:? [^:]{0,250}\.safetensors
    FileNotFoundError: [^:]{0,250}\.safetensors
    SafetensorError
    Error while deserializing header
    PytorchStreamReader failed reading
    invalid load key, 'v
    Cannot find any model weights
    No local weights found in
  cause: a shard of the weights is missing or damaged, or is only a Git LFS pointer
  remedy: copy the weights again; with model_source, weights.yml mends them
model_path:
  pattern: |
    Repo id must (be in the form|use alphanumeric)
    Invalid repository ID or local directory specified
    Could not detect config format
    does not appear to have a file named config\.json
    Should have a `model_type` key in its config\.json
    Can't load the configuration of
    The input model id is not exists
  cause: the model's path is not a directory with a usable config.json
  remedy: set model to the directory that holds config.json; another model, such as a draft, needs container.mounts
model_json:
  pattern: is not a valid JSON file
  cause: a JSON file of the model, usually config.json, is damaged
  remedy: correct the file that this line names, or copy it again
tokenizer_file:
  pattern: |
    Can't load (tokenizer|image processor|feature extractor) for
    does not appear to have a file named (preprocessor_config|tokenizer)
  cause: the files of the tokenizer or processor are missing from the model's directory
  remedy: copy them from the original model
chat_template:
  pattern: |
    default chat template is no longer allowed
    tokenizer\.chat_template is not set
  cause: the model has no chat template
  remedy: use the model's chat variant, or give --chat-template in args
download:
  pattern: |
    couldn't connect to 'https://
    LocalEntryNotFoundError:
    ConnectionError: .{0,60} host='(huggingface\.co|(www\.)?modelscope\.cn|openaipublic)
    error downloading or loading vocab file
  cause: the engine tried to download a file, and the host has no network access to it
  remedy: put the file on the hosts, and name it by its path; for gpt-oss, mount the vocabulary and set env.TIKTOKEN_ENCODINGS_BASE
permission:
  pattern: 'PermissionError: .{0,10} Permission denied'
  cause: the container's user has no permission for a file
  remedy: correct the owner, mode or SELinux label of the path in this line, or container.user

# The devices
device_held:
  pattern: |
    ret is -80(05|20)
    because the device is used
    Resource_Busy\(EL0005\)
    EL0005:.{0,50} resources are busy
  cause: another container holds the device
  remedy: stop it, or choose other devices
previous_process:
  pattern: EJ0001
  cause: the previous process has not left the device yet
  remedy: wait 10 s and deploy again
device_index:
  pattern: |
    input data rang.{0,2}0-
    Set visible device failed
    local_?rank \d{1,3} is out of bounds
    must be less than or equal to the number of visible devices
    (code is|result =) 107001
  cause: the engine asked for a device that the container does not have; it counts its own from 0
  remedy: remove hand-set variables such as ASCEND_RT_VISIBLE_DEVICES, and choose with devices and parallel
device_fault:
  pattern: |
    multi.?bit ECC error
    UCE error(?<!duceerror)
    NPU card health status is not OK
    (code is|result =) 5070(10|53|54)
  cause: the device has a hardware fault, in its memory or its heartbeat
  remedy: check `npu-smi info -t health`; reset the device, or list it in ascend_devices_disabled
device_open:
  pattern: |
    (code is|code:|result =|ret =|ret:) 507033
    Failed to start the device
  cause: the device cannot be opened
  remedy: check its health with `npu-smi info`, and that no other container holds it
  kind: symptom
no_device:
  pattern: |
    Failed to infer device type
    Failed to load the backend extension: torch_npu
    Failed to obtain the SOC version
    No NPU devices found
    (code is|result =) (507008|507899|207004)
  cause: the engine finds no usable NPU; the driver does not answer or suit the image's CANN, or CANN did not load
  remedy: check `npu-smi info` and the driver's version, and remove LD_LIBRARY_PATH and PYTHONPATH from env
  kind: symptom
driver_feature:
  pattern: (code is|result =) 207000
  cause: the driver or the chip does not support a feature that the image's CANN uses
  remedy: install a newer driver and firmware (HDK), or use an older image
  kind: symptom
cann_start:
  pattern: |
    AclSetCompileopt.{0,90} error code is 500001
    GEInitialize failed
  cause: CANN's compiler did not start; it lacks a Python package, or the image is for another chip or driver
  remedy: remove PYTHONPATH and LD_LIBRARY_PATH from env, and use the image's variant for this hardware
  kind: general

# Memory and graphs on the device
old_driver:
  pattern: alloc sq cq fail
  cause: graph capture ran out of streams, of which an old driver has fewer
  remedy: install HDK 25.5.1 or later; or capture fewer sizes (cudagraph_capture_sizes), or use --enforce-eager
streams:
  pattern: |
    insufficient available streams
    stream resources are insufficient
    Insufficient_Stream_Resources
    stream-resource exhaustion
    (New|Create) capture stream failed
    ACLgraph sizes capture fail
    Failed to allocate resource.?stream
    (code is|result =) 207008
  cause: graph capture ran out of streams
  remedy: capture fewer sizes (cudagraph_capture_sizes in --compilation-config), use FULL_DECODE_ONLY, or install a newer HDK
device_resources:
  pattern: |
    (code is|result =) 2070(05|07|09)
    (Event|Notify) resources (in the system )?are insufficient
  cause: the device ran out of streams or events, usually in graph capture
  remedy: capture fewer sizes (cudagraph_capture_sizes), install a newer HDK, or use --enforce-eager
  kind: symptom
capture:
  pattern: |
    (code is|result =) (10702[57]|107030|507903)
    Not allow to synchronize captured-stream
    capture mode does not support this operation
    stream that was not joined to the original stream
  cause: an operator of this model cannot run in graph capture in this release
  remedy: turn graphs off (--enforce-eager; in SGLang --disable-cuda-graph), or use a newer image
  kind: symptom
hccl_memory:
  pattern: |
    EI0007
    EI0011
  cause: HCCL found no device memory or other resource for its links
  remedy: lower the engine's share of memory, such as --gpu-memory-utilization, or env.HCCL_BUFFSIZE
out_of_memory:
  pattern: |
    NPU out of memory
    Device out of memory
    EL0004[:)\[]
    Memory_Allocation_Failure
    (code is|result =) 2070(01|18)
  cause: the device ran out of memory
  remedy: use more devices, a shorter context or smaller batches, or lower the engine's share of memory

# Operators
float16:
  pattern: |
    not implemented for DT_FLOAT16, should be in dtype support list.{0,120} DT_BF(LOAT)?16
    scale not implemented for DT_FLOAT16
    does not support float16
  cause: an operator or the model takes no float16, as with the scales of W8A8 weights
  remedy: set --dtype bfloat16 in args; on 310P, which lacks it, use weights that were made for that chip
bfloat16:
  pattern: |
    not implemented for DT_BF(LOAT)?16
    not support(ed)?,? get io input info is .{0,20} DT_BF(LOAT)?16
    not support(ed)?:? (dtype|data type)?:? (DT_)?(bfloat16|bf16)
    DT_BF(LOAT)?16.{0,3} (is )?not support
    Cannot find bin of op .{0,80}\|bf16
  cause: this chip, or an operator on it, has no bfloat16
  remedy: set --dtype float16 in args
float8:
  pattern: |
    not implemented for DT_FLOAT8
    Float8_e[45]m[23].{0,4} has not been supported
  cause: this chip has no FP8, which the quantised weights or the cache type need
  remedy: use BF16 or W8A8 weights, and remove --kv-cache-dtype
group_size:
  pattern: antiquantGroupSize should be
  cause: the weights were quantised in groups of a size that this CANN does not take
  remedy: quantise them again with a group size that this line names
dtype:
  pattern: |
    should be in dtype support list
    Io input dtype or format is not supported
  cause: an operator does not take this dtype
  remedy: remove --dtype and --kv-cache-dtype from args, or use weights that were made for this chip
  kind: symptom
kernel:
  pattern: |
    does not support opType
    Optype .{0,60} of Ops kernel .{0,30} is unsupported
    Unsupported_Operator
    Cannot find bin(ary)? (of|for) op
    Could not run .{1,80} with arguments from the .{1,20} backend
  cause: this release has no kernel for an operator of the model on this chip
  remedy: use the image's variant for this hardware, or another model, chip or release
operator_missing:
  pattern: |
    not in libopapi\.so
    binary_info_config\.json failed
    Parse dynamic kernel config fail
    _OpNamespace' '\w{1,20}' object has no attribute
    module 'torch_npu' has no attribute
  cause: an operator is missing from the image; its CANN is too old, or its kernels and custom operators are for another chip
  remedy: use the official image for this hardware, and do not replace its packages or ASCEND_CUSTOM_OPP_PATH
triton:
  pattern: |
    Cannot find option named 'Ascend
    MLIRCompilationError:
    0 active drivers
  cause: Triton cannot compile a kernel for this chip, or the image lacks a matching triton-ascend
  remedy: use a newer official image for this hardware, and install no triton over it; 310P has no Triton
heads:
  pattern: numHeads / numKvHeads = \d{1,3}, MLA only support
  cause: with this tp, a device gets a number of attention heads that the MLA kernel does not take
  remedy: choose a tp that leaves 32, 64 or 128 heads a device, or turn graph mode off
divisible:
  pattern: |
    is not divisible by
    must be (evenly )?divisible by
    cannot be evenly divided by TP
  cause: one size does not divide another; usually tp does not divide a dimension of the model, such as its heads
  remedy: choose a tp in parallel, or the size that this line names, so that it divides
buffer:
  pattern: HCCL_BUFFSIZE\w{0,8} is too SMALL
  cause: HCCL's buffer is too small for this MoE model
  remedy: set env.HCCL_BUFFSIZE to the size in this line
buffer_overrun:
  pattern: DDR address of the MTE instruction is out of range
  cause: a kernel overran its memory; with expert parallelism, often HCCL's buffer
  remedy: raise env.HCCL_BUFFSIZE; if that does not help, try --enforce-eager or a newer image
kernel_crash:
  pattern: |
    (code is|result =) 5070(11|15|18|35|57)
    (aicore|aicpu|vector core) execution is abnormal
    exception of (fftsplus )?(aicore|aivec|aivector) error
  cause: a kernel crashed on the device (an AI Core, vector core or AI CPU exception)
  remedy: try --enforce-eager or a newer image; if it is always the same device, check its health
  kind: general
operator:
  pattern: |
    call aclnn\w{1,60} failed
    Operation (setup|CreateOperation) failed
    current working operator name is
    infer ?shape fail
    (Do)?Tiling failed
  cause: an operator failed, and its name alone does not say why
  remedy: >-
    read CANN's errors near this line; check that this release supports the model and dtype on this chip;
    try smaller batches, --enforce-eager or a newer image
  kind: general

# HCCL and the networks
device_ip:
  pattern: |
    device_ip is invalid in ranktable
    device_ip": "-\.-\.-\.-
  cause: a device has no usable address
  remedy: set it with network.yml or hccn_tool
hccn_mount:
  pattern: |
    'device_?ip' is not set correctly
    Failed to get device ip from hccn\.conf
  cause: HCCL cannot read the devices' addresses
  remedy: check that the host has /etc/hccn.conf and hccn_tool, and mount both
rank_table:
  pattern: |
    Config_Error_Ranktable
    EI00(04|14|17)
    Ranktable file (path )?is (invalid|not exist)
  cause: HCCL refuses the rank table, or lacks the driver's topology files
  remedy: remove a stale /etc/hccl_rootinfo.json; mount the whole driver directory
stale_address:
  pattern: 'HcclCommPrepare fail, ret: 0x9'
  cause: an address in /etc/hccn.conf is not the device's
  remedy: set the address again with network.yml or hccn_tool
link:
  pattern: |
    EJ0002
    EI0009
  cause: an NPU's network link is down, or has no address
  remedy: check its cable, optics and switch port; preflight.yml names the device
tls:
  pattern: EI0016
  cause: the devices' TLS switches differ
  remedy: set them alike with `hccn_tool -i N -tls -s enable 0`
hccl_port:
  pattern: |
    EJ0003
    EI00(19|20)
    Communication_Error_Bind_IP_Port
    specific port.{0,7} fail
  cause: a port of HCCL is taken
  remedy: give the service its own HCCL_IF_BASE_PORT, or say share_devices
hccl_variable:
  pattern: EI0001
  cause: HCCL refuses the value of an environment variable
  remedy: correct the variable that this line names in env, or remove it
hccl_versions:
  pattern: EI000[58]
  cause: the members differ in their version of CANN, or in their settings
  remedy: give all hosts of a replica the same image, driver, weights and env
interface:
  pattern: 'Unable to find address for:'
  cause: Gloo was given a network interface that this host lacks, or that has no address
  remedy: correct ascend_interface, and remove GLOO_SOCKET_IFNAME from env
address:
  pattern: |
    Address already in use
    EADDRINUSE
  cause: a port is taken
  remedy: end what holds it, or change port
foreign_address:
  pattern: |
    Error: .{0,12} Cannot assign requested address
    bind on address .{0,60} cannot assign requested address
    cannot listen on .{0,60} Cannot assign requested address
  cause: the engine was told to listen on an address that this host does not have
  remedy: correct ascend_address or listen
host_name:
  pattern: 'gaierror: .{0,10} (Name or service not known|Temporary failure in name resolution)'
  cause: a host name, often the host's own, does not resolve
  remedy: add it to /etc/hosts on the host
cabling:
  pattern: HcclAllocComResourceByTiling
  cause: HCCL could not set up the links between NPUs that a fused operator, such as MoE dispatch, needs
  remedy: >-
    run preflight.yml with ascend_ping_matrix=true. Every NPU must reach every other: A3 servers inside one super pod,
    and A2 servers through a switch. Or keep expert parallelism inside a host
  kind: symptom
peer:
  pattern: |
    EI0006
    wait socket establish timeout
    LINK_ERROR_INFO
  cause: HCCL's connection timed out; a peer died or came late, there is no route to it, or the TLS switches differ
  remedy: run preflight.yml with ascend_ping_matrix=true; if a peer only loads slowly, raise env.HCCL_CONNECT_TIMEOUT
  kind: symptom
packet_loss:
  pattern: |
    EI001[238]
    An error CQE occurred
  cause: a transfer between NPUs failed; the network lost packets or a link, or the peer died
  remedy: see the peer's log; run preflight.yml with ascend_ping_matrix=true, and check the optics and the switch's PFC
  kind: symptom
rank_timeout:
  pattern: |
    EI0002
    (code is|result =) (507048|507046|107020)
    wait execution of the Notify register times out
    Watchdog caught collective operation timeout
  cause: a rank timed out waiting for the others in HCCL; one of them died, hangs or is slow
  remedy: see the other members' logs; if one was only slow, raise env.HCCL_EXEC_TIMEOUT
  kind: symptom
gloo:
  pattern: |
    SO_ERROR: Connection refused
    Gloo connectFullMesh failed
  cause: Gloo chose the wrong network interface, or a peer died
  remedy: check ascend_address and ascend_interface
  kind: symptom
rendezvous:
  pattern: |
    EI0015
    seconds waiting for clients
    client socket has timed out after
    Did not receive response from front-end process
  cause: the members timed out before they all met over the hosts' network
  remedy: see the other members' logs; check ascend_address, ascend_interface, and any firewall between the hosts
  kind: symptom
hccl_start:
  pattern: |
    hcclCommInit(RootInfo|ClusterInfo)
    HcclGetRootInfo
    EI0010
  cause: HCCL could not form its group of devices
  remedy: run preflight.yml with ascend_ping_matrix=true, and check that the driver suits the image's CANN
  kind: general

# How a process ended
killed:
  pattern: |
    exited with status 137
    terminated by signal 9
    exit ?code:? -9(?!\d)
    line \d{1,5}: \d{1,8} Killed
  cause: a process was killed, as the kernel does when the host runs out of memory (RAM), and MindIE after any failure
  remedy: look for the OOM killer in `dmesg`; free the host's memory, or raise a --memory in container.extra_args
  kind: aftermath
crash:
  pattern: |
    Segmentation fault
    Fatal Python error: (Bus error|Illegal instruction)
    (Bus error|Illegal instruction) \(core dumped\)
    exited with status 13[259]
  cause: a process crashed in native code; a bus error means that shared memory is too small
  remedy: check that the driver suits the image's CANN, and container.shm_size; remove what setup installs
  kind: aftermath
hang:
  pattern: 'failed: the engine has neither'
  cause: the engine hung, and was restarted
  remedy: if it was only slow, raise verify.hung_after
  kind: symptom
setup:
  pattern: 'failed: setup exited'
  cause: a line of setup failed
  remedy: see the lines before this one
  kind: symptom
program:
  pattern: 'failed: (cannot start|prepare exited)'
  cause: the image does not hold this engine
  remedy: check image and engine
  kind: symptom
other_process:
  pattern: |
    Connection (closed|reset) by peer
    main process disappeared
    ERR99999 UNKNOWN
  cause: another process of the engine ended, and this line does not say why
  remedy: see the lines before it and the other members' logs; if they are silent, look for the OOM killer in `dmesg`
  kind: aftermath
