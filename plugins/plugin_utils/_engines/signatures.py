"""Log lines from CANN, HCCL and the launcher that explain why any engine failed to start."""

from __future__ import annotations

from .._planner.engine import Signature

_RUN_PREFLIGHT = "run preflight.yml with ascend_ping_matrix=true"

COMMON = (
    Signature(
        "chip",
        r"of bin package does not match the current device",
        "the image was built for another chip",
        "use the variant for this hardware, such as -a3 or -310p",
    ),
    Signature(
        "platform",
        r"image's platform .* does not match|exec format error",
        "the image is for another CPU architecture",
        "pull or save it with this host's --platform",
    ),
    Signature(
        "model_type",
        r"does not recognize this architecture|unsupported model type|Model architectures .* are not supported",
        "the image is older than the model",
        "use a newer image",
    ),
    Signature(
        "kernel",
        r"does not support opType",
        "this release has no kernel for the model on this chip",
        "use another model, chip or release",
    ),
    Signature(
        "device_ip", r"device_ip is invalid in ranktable", "a device has no usable address", "set it with hccn_tool"
    ),
    Signature(
        "hccn_mount",
        r"'device[ _]ip' is not set correctly|Failed to get device ip from hccn\.conf",
        "HCCL cannot read the devices' addresses",
        "check that the host has /etc/hccn.conf and hccn_tool, and mount both",
    ),
    Signature(
        "rank_table",
        r"Config_Error_Ranktable|EI0014|Ranktable file is (invalid|not exist)",
        "HCCL refuses the rank table, or lacks the driver's topology files",
        "remove a stale /etc/hccl_rootinfo.json; mount the whole driver directory",
    ),
    Signature(
        "stale_address",
        r"HcclCommPrepare fail, ret: 0x9",
        "an address in /etc/hccn.conf is not the device's",
        "set the address again with hccn_tool",
    ),
    Signature("link", r"EJ0002", "an NPU link is down", "check its cable, optics and switch port"),
    Signature(
        "tls", r"EI0016", "the devices' TLS switches differ", "set them alike with `hccn_tool -i N -tls -s enable 0`"
    ),
    Signature(
        "peer",
        r"EI0006|wait socket establish timeout|LINK_ERROR_INFO",
        "a peer died or came late, there is no route to it, or the TLS switches differ",
        _RUN_PREFLIGHT,
        is_symptom=True,
    ),
    Signature(
        "cabling",
        r"HcclAllocComResourceByTiling|aclnnMoeDistributeDispatchV4",
        "links between hosts failed, as they do when servers are cabled back to back",
        f"use a switch, or keep expert parallelism inside a host; {_RUN_PREFLIGHT}",
        is_symptom=True,
    ),
    Signature(
        "hccl_port",
        r"EJ0003|EI0019|specific port\[16666\] fail",
        "a port of HCCL is taken",
        "give the service its own HCCL_IF_BASE_PORT, or say share_devices",
    ),
    Signature(
        "gloo",
        r"SO_ERROR: Connection refused",
        "Gloo chose the wrong interface, or a peer died",
        "check ascend_address and ascend_interface",
        is_symptom=True,
    ),
    Signature(
        "device_held", r"ret is -80(05|20)", "another container holds the device", "stop it, or choose other devices"
    ),
    Signature(
        "previous_process", r"EJ0001", "the previous process has not left the device yet", "wait 10 s and deploy again"
    ),
    Signature(
        "device_open",
        r"(code|result|ret)\D{0,6}507033\b",
        "the device cannot be opened",
        "check its health with `npu-smi info`",
    ),
    Signature(
        "device_index",
        r"input data rang\[0-|Set visible device failed",
        "a physical id was used where the container counts from 0",
        "remove hand-set device variables, and use devices",
    ),
    Signature(
        "driver_library",
        r"lib(ascend_hal|hccl|atb)\.so.*(cannot open|not found|No such file)",
        "the driver is not mounted, or the image lacks CANN or NNAL",
        "check the driver's installation and the image",
    ),
    Signature("shm", r"exceeds memory available in /dev/shm", "shared memory is too small", "raise container.shm_size"),
    Signature(
        "bfloat16",
        r"(?i)(not support|not implemented for).*DT_BFLOAT16(?!,DT_|\])|DT_BFLOAT16.*not support",
        "this chip has no bfloat16",
        "use dtype float16",
    ),
    Signature(
        "buffer",
        r"HCCL_BUFFSIZE\w* is too SMALL",
        "HCCL's buffer is too small for this MoE model",
        "set env.HCCL_BUFFSIZE to the size in this line",
    ),
    Signature(
        "buffer_overrun",
        r"DDR address of the MTE instruction is out of range",
        "a kernel overran its memory; with expert parallelism, often HCCL's buffer",
        "raise env.HCCL_BUFFSIZE",
    ),
    Signature(
        "old_driver",
        r"alloc sq cq fail",
        "the driver is too old for graph capture",
        "install HDK 25.5.1 or later, or use --enforce-eager",
    ),
    Signature(
        "user",
        r"getpwuid\(\): uid not found",
        "the image has no entry for container.user",
        "add the user to the image, or set env.USER",
    ),
    Signature(
        "weights_file",
        r"(FileNotFoundError|No such file).*\.safetensors|SafetensorError",
        "a shard is missing or damaged",
        "copy the weights again",
    ),
    Signature(
        "model_code",
        r"Could not locate the \S+\.py",
        "a Python file that config.json names is missing",
        "copy it from the original model",
    ),
    Signature(
        "out_of_memory",
        r"NPU out of memory",
        "the device ran out of memory",
        "use more devices, a shorter context or smaller batches",
    ),
    Signature(
        "hang",
        r"\[launcher\] failed: the engine has neither",
        "the engine hung, and was restarted",
        "if it was only slow, raise verify.hung_after",
        is_symptom=True,
    ),
    Signature(
        "setup",
        r"\[launcher\] failed: setup",
        "a line of setup failed",
        "see the lines before this one",
        is_symptom=True,
    ),
    Signature(
        "program",
        r"\[launcher\] failed: (cannot start|prepare)",
        "the image does not hold this engine",
        "check image and engine",
        is_symptom=True,
    ),
)
