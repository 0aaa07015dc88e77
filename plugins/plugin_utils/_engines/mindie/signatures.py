"""Log lines that explain why MindIE failed to start."""

from __future__ import annotations

from ..._planner.engine import Signature

SIGNATURES = (
    Signature(
        "config",
        r"missing compulsory field|Checking Config Failed",
        "MindIE refuses its config.json",
        "correct args or mindie_config as this line says",
    ),
    Signature(
        "port",
        r"Socket bind failed|listen port is occupied",
        "a port is still held",
        "end what holds it, or change port",
    ),
    Signature(
        "world_size", r"World size must equal to", "the parallel sizes do not add up to the devices", "correct parallel"
    ),
    Signature(
        "dp_per_node",
        r"Invalid DP number per node: 0",
        "dp is probably below the number of hosts",
        "use at least one dp rank for each host",
    ),
    Signature(
        "warm_up",
        r"Warmup failed, because of multimodal",
        "the prefill workspace of a multimodal model does not fit",
        "lower max-prefill-tokens, set npuMemSize, or use more devices",
    ),
    Signature(
        "mindie_export",
        r"MIE05E000000.*(group_size|only supported for value 0, 64)",
        "the weights are quantised for another engine",
        "use an export for MindIE",
    ),
    Signature(
        "quantize",
        r"linear type not matched",
        "the model's config.json has no quantize field",
        "add it, with the type in the description file's name",
    ),
    # With the check switched off MindIE logs the same words as a warning, and carries on.
    Signature(
        "file_mode",
        r"^(?!.*WARN).*(Check_path: config\.json failed"
        r"|Check path:.*(owner id diff|required no greater than|is a link))",
        "MindIE refuses a file's owner or mode",
        "give the model's files mode 640 and its directory 750, owned by the container's user",
    ),
    Signature(
        "world_writable",
        r"should not be writable by others",
        "MindIE refuses a file that everybody may write",
        "run `chmod -R o-w` on the model's directory",
    ),
    Signature(
        "certificate",
        r"ERROR.*tlsCert",
        "HTTPS is on, and its certificate is missing",
        "give the key tls, and remove certificates' paths from mindie_config",
    ),
    Signature(
        "certificate_copy",
        r"The certificates cannot be copied",
        "the container's user cannot write MindIE's install directory, where certificates must be",
        "remove container.user, or use an image in which that user owns the directory",
    ),
    Signature(
        "motor_missing",
        r"This image holds neither .*mindie_motor_",
        "the image lacks MindIE Motor, which pairs prefill with decode",
        "set router.image to an image that has it",
    ),
    Signature(
        "global_rank_table",
        r"Load rank table failed|Read global rank table file .* failed",
        "MindIE's controller refuses the global rank table",
        "correct the address or id that the lines before this one name",
    ),
    Signature(
        "controller_state",
        r"Failed to load process file during server cluster recovery",
        "the controller has no record of the roles that the servers hold",
        "run stop.yml and then deploy.yml for the whole service",
    ),
    Signature(
        "kv_link",
        r"Link failed for instance id: \d+ with error code",
        "prefill and decode could not link their devices",
        "status.yml translates the code; run preflight.yml with ascend_ping_matrix=true",
    ),
    Signature(
        "too_few_servers",
        r"number of available nodes \d+ is less than",
        "the controller reaches fewer than two servers",
        "see the servers' logs, and any firewall before their management ports",
        is_symptom=True,
    ),
    Signature(
        "tokenizer",
        r"Failed to get vocab size from tokenizer wrapper",
        "the tokenizer did not load",
        "see the text after these words",
        is_symptom=True,
    ),
    Signature(
        "master",
        r"Failed to establish connection to master",
        "the leader did not listen within two minutes",
        "see the leader's log, and any firewall between the hosts",
        is_symptom=True,
    ),
)
