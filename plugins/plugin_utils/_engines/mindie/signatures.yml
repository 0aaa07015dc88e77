---
# Log lines that explain why MindIE failed to start.
config:
  pattern: 'missing compulsory field|Checking Config Failed'
  cause: MindIE refuses its config.json
  remedy: correct args or mindie_config as this line says
port:
  pattern: 'Socket bind failed|listen port is occupied'
  cause: a port is still held
  remedy: end what holds it, or change port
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
mindie_export:
  pattern: 'MIE05E000000.*(group_size|only supported for value 0, 64)'
  cause: the weights are quantised for another engine
  remedy: use an export for MindIE
quantize:
  pattern: 'linear type not matched'
  cause: the model's config.json has no quantize field
  remedy: add it, with the type in the description file's name
file_mode:
  # With the check switched off MindIE logs the same words as a warning, and carries on.
  pattern: '^(?!.*WARN).*(Check_path: config\.json failed|Check path:.*(owner id diff|required no greater than|is a link))'
  cause: MindIE refuses a file's owner or mode
  remedy: give the model's files mode 640 and its directory 750, owned by the container's user
world_writable:
  pattern: 'should not be writable by others'
  cause: MindIE refuses a file that everybody may write
  remedy: run `chmod -R o-w` on the model's directory
certificate:
  pattern: 'ERROR.*tlsCert'
  cause: HTTPS is on, and its certificate is missing
  remedy: give the key tls, and remove certificates' paths from mindie_config
certificate_copy:
  pattern: 'The certificates cannot be copied'
  cause: the container's user cannot write MindIE's install directory, where certificates must be
  remedy: remove container.user, or use an image in which that user owns the directory
motor_missing:
  pattern: 'This image holds neither .*mindie_motor_'
  cause: the image lacks MindIE Motor, which pairs prefill with decode
  remedy: set router.image to an image that has it
global_rank_table:
  pattern: 'Load rank table failed|Read global rank table file .* failed'
  cause: MindIE's controller refuses the global rank table
  remedy: correct the address or id that the lines before this one name
controller_state:
  pattern: 'Failed to load process file during server cluster recovery'
  cause: the controller has no record of the roles that the servers hold
  remedy: run stop.yml and then deploy.yml for the whole service
kv_link:
  pattern: 'Link failed for instance id: \d+ with error code'
  cause: prefill and decode could not link their devices
  remedy: status.yml translates the code; run preflight.yml with ascend_ping_matrix=true
too_few_servers:
  pattern: 'number of available nodes \d+ is less than'
  cause: the controller reaches fewer than two servers
  remedy: see the servers' logs, and any firewall before their management ports
  is_symptom: true
tokenizer:
  pattern: 'Failed to get vocab size from tokenizer wrapper'
  cause: the tokenizer did not load
  remedy: see the text after these words
  is_symptom: true
master:
  pattern: 'Failed to establish connection to master'
  cause: the leader did not listen within two minutes
  remedy: see the leader's log, and any firewall between the hosts
  is_symptom: true
