---
ancestor: null
releases:
  0.1.0:
    changes:
      major_changes:
        - Images come from a registry or an archive. Weights come from a hub, the
          controller or a host.
        - Services get an HAProxy gateway with keys and TLS, rolling updates with
          draining and rollback, and self-healing.
        - The engines are MindIE, vllm-ascend, SGLang and FastDeploy, on one host
          or several, with prefill and decode together or apart. vLLM and MindIE have
          LoRA, and MindIE has mutual TLS. The hardware is A2, A3 and 310P.
        - The output is findings with stable codes, a plan file, an HTML report, and
          Prometheus targets and alerts. All stored formats are at version 1.
        - The playbooks are ``plan``, ``preflight``, ``deploy``, ``status``, ``logs``,
          ``restart``, ``stop``, ``remove``, ``discover``, ``network``, ``weights``,
          ``monitoring``, ``bug_report`` and ``awx``.
      release_summary: The first release. It has not run on Ascend hardware.
    fragments:
      - 0.1.0.yml
    modules:
      - description: 'Internal: make one call of a step on a host'
        name: call_host
        namespace: ''
      - description: 'Internal: show the summary, and fail on the hosts that failed'
        name: conclude
        namespace: ''
      - description: 'Internal: take in the hosts'' replies, and choose the next calls'
        name: decide
        namespace: ''
      - description: Set the network of one Ascend device
        name: hccn
        namespace: ''
      - description: Gather facts about a host's Ascend devices
        name: npu_facts
        namespace: ''
      - description: Check an HCCL rank table and write it as MindIE wants
        name: rank_table
        namespace: ''
      - description: 'Internal: read the fleet''s variables, and begin a run'
        name: read_inventory
        namespace: ''
    plugins:
      filter:
        - description: Read the table that :literal:`npu\-smi info` prints
          name: from_npu_smi
          namespace: null
        - description: Complete and check the parallel sizes of a replica
          name: parallelism
          namespace: null
        - description: Build the HCCL rank table of some hosts
          name: rank_table
          namespace: null
        - description: List what is wrong with an HCCL rank table
          name: rank_table_findings
          namespace: null
      lookup:
        - description: 'Internal: tell the playbook''s loop what comes next'
          name: step
          namespace: null
    release_date: '2026-12-25'
  0.2.0:
    changes:
      bugfixes:
        - A broken download from Hugging Face goes on where it stopped, and keeps
          to the mirror.
        - A dead host's replica leaves the gateways with ``ascend_maintenance`` or
          ``ascend_prune``.
        - A host whose Docker does not answer freezes only its own replicas.
        - A hung MindIE is restarted. A vLLM that is compiling or asleep is not.
        - Damaged files on hosts are found, and written again without a restart. Files
          of a later release are refused.
        - Podman, old and new Docker, SELinux and firewalld work as they are installed,
          or get a finding.
        - Runs with different ``--limit`` meet each other's lock. For that, a run
          also calls the first two hosts of each service that it changes when they
          are outside its limit.
        - '``--check --diff`` shows the net change of a gateway.'
        - vLLM gets more shared memory, and replicas on one host no longer bind the
          same cores.
      major_changes:
        - Each service rolls on its own. A failure, a lost host or a slow load no
          longer stops or delays another service. So a run in which one service fails
          now lasts until the others have finished.
        - Recipes give a service the settings that a vendor published. ``recipes.yml``
          lists them, and ``ascend_image_mirrors`` sends their images to your own
          registry.
        - '``ascend_endpoint`` serves every model at one URL, with keys and limits
          for teams. ``monitoring.yml`` writes alerts for it, and a Grafana dashboard.'
        - '``benchmark.yml`` measures a service, and ``rollout.gate`` stops a slow
          or broken update.'
        - '``history.yml`` and ``rollback.yml`` show past deployments and go back
          to one. For that, hosts keep their last 10 generations, with the secrets
          in them.'
        - '``import_services.yml`` and ``replaces`` take over engines that you started
          by hand.'
        - '``kv_pool`` lets the replicas of a vLLM service share their KV cache.'
        - '``parallel: auto`` chooses the sizes of a replica.'
        - '``spares`` stand in for dead hosts.'
        - vLLM runs on Ascend 950, and ``rank_table_findings`` reads version 2.0.
      minor_changes:
        - A new gateway image or ``VLLM_API_KEY`` loses no request.
        - An idle container that maps a device is a warning, and no longer an error.
        - Every run ends with a summary, and the recap marks the hosts that failed.
          With an unreachable host, ``ansible-playbook`` now exits with its own status
          for that, 4. Tasks have new names.
        - Input has stated limits. A mistake that many services share is printed once.
        - JSON Schemas let an editor check an inventory.
        - Pasted scripts, MindIE's stock ``config.json`` and model configs with numbers
          as text are read.
        - The README and the first deployment are also in Chinese.
        - The gateway takes ``x-api-key``, ``/v1/messages/count_tokens`` and ``/v1/models/NAME``.
        - The plan refuses more of what an engine refuses. That is quantisation that
          the release or chip cannot run, features that clash, unknown parsers and
          keys, an architecture that is newer than the image, and an image for another
          chip. All old finding codes stay.
        - The rules know vllm-ascend up to 0.35. For a newer release, their errors
          are only warnings.
        - '``ascend_device_pool`` gives NPU addresses from a subnet.'
        - '``status.yml`` shows images, start times, restarts and answer times, and
          fails if a gateway does not serve.'
        - '``task: transcription`` serves speech models.'
      release_summary: Upgrading restarts no engine. The first ``deploy.yml`` reloads
        each gateway, stores its state in version 2, which 0.1.0 cannot read, and
        writes the boot unit again. Better defaults reach a running replica with its
        next change. Run ``plan.yml`` after the upgrade, because it finds more mistakes.
      security_fixes:
        - No finding shows a key.
        - Weights go between hosts over TLS, and both sides prove who they are.
    fragments:
      - 0.2.0.yml
      - endpoint.yml
      - engines.yml
      - getting-started.yml
      - hosts.yml
      - rollouts.yml
    plugins:
      filter:
        - description: Name the first cause of a failure in an engine's log
          name: log_cause
          namespace: null
    release_date: '2026-12-31'
  0.3.0:
    changes:
      breaking_changes:
        - A run does not take away the only replica that serves, of a service that
          should have several. To let it, set ``ascend_allow_downtime=true``.
        - A tag that has moved no longer rolls a service. Change its ``revision``,
          or set ``pull`` to ``always``.
        - Every new version goes through the gate. For an update as before, set ``rollout.gate``
          to ``false``.
        - From a replica's next update, only ``deploy.yml`` can change vLLM's adapters,
          and only a router's launcher can change its backends. If you load adapters
          yourself, set ``VLLM_ALLOW_RUNTIME_LORA_UPDATING`` to 1 in ``env``.
        - From its next update, the router of a vllm-ascend service with prefill,
          decode and a ``VLLM_API_KEY`` asks clients for that key. Give it to clients
          that call the router, or a gateway without ``api_keys``. Until then, ``status.yml``
          warns with ``split.open_router``.
        - Gateway directories are written in format 3, which earlier releases refuse.
        - Replicas behind a gateway, routers and a KV cache pool's master move off
          a host in maintenance when there is room. To keep one where it is, allow
          it no other place with ``hosts`` or ``kv_pool.host``.
        - Taking over a container that was run with ``--rm`` is now refused, since
          stopping it deletes it and leaves no way back. Save what it holds, and then
          add ``container.no_way_back`` to ``ascend_ignore_findings``.
        - The image of a service's gateway needs Lua, as the endpoint's does. The
          default image has it. If your own has not, change ``image``; until then
          the old configuration goes on serving.
        - The metrics of an endpoint with ``teams`` can be read only by the hosts
          of ``ascend_monitoring``, or else by the controller. If Prometheus runs
          elsewhere, name its address in ``ascend_endpoint.metrics`` before you deploy.
        - 'The next ``deploy.yml`` closes MindIE''s management ports with prefill
          and decode, FastDeploy''s queues and a KV cache pool''s master to all but
          the fleet, and restarts no engine. Their hosts need nftables or iptables.
          To keep them open, set ``allow_from: any``.'
        - The playbook ``status.yml`` fails on a gateway whose keys, settings or replicas
          differ from the inventory. Deploy, and it passes again.
        - Where a gateway or the endpoint asks for keys, the next deploy closes the
          replicas' own ports to all but the fleet's hosts, with nftables or iptables.
          If other clients call those ports, first give the service ``allow_from``
          with their networks, or with ``any``.
        - '``ASCEND_RT_VISIBLE_DEVICES`` in ``env`` or a pasted command now means
          ``devices``. If you set it to ids from 0 and run several replicas on a host,
          remove it, or state ``devices`` or ``replicas``. No engine restarts for
          that.'
        - '``gateway.open`` is now an error, since such a gateway or endpoint lets
          anybody past MindIE''s mutual TLS or a gateway''s keys. Set ``gateway.api_keys``,
          give the endpoint ``teams``, or set ``endpoint: false``. To keep it open,
          add the code to ``ascend_ignore_findings``.'
        - '``rollback.yml`` needs the service in the inventory, and takes back only
          its version. To take back its places or its secrets, edit the inventory.
          A second rollback goes further back, so use ``ascend_to`` to return.'
        - '``weights.yml`` no longer replaces a model with another version while replicas
          run from its directory (``model.in_use``). Give ``model`` a new directory,
          or run ``stop.yml`` first. While they run, it also keeps your edits of files
          such as ``config.json``.'
      bugfixes:
        - A KV cache pool keeps the entries of different weights, images and sizes
          apart. It works with the A2 recipes that choose PCIe and with Kimi's linear
          attention, and uses huge pages where it can.
        - A deploy that mends a shard no longer undoes your edit of ``config.json``,
          and a new host gets that edit with its copy.
        - A disk that fills during an update no longer stops an engine that has loaded.
        - A gateway that was down during a change no longer accepts a revoked key,
          nor sends requests to another engine that has a replica's port.
        - A prefill/decode recipe no longer gives the service's ``spares`` to its
          sides as working hosts.
        - A reload loses no request while a replica is down, nor one whose body is
          still arriving.
        - A renamed service takes its gateway's port over with no outage.
        - A replica that answers 5xx or hangs up no longer draws most of the traffic.
          Its requests are tried on another replica, and it leaves the rotation until
          it is well.
        - A replica that fails one request, or compiles, is asked again, and is replaced
          only within ``max_unavailable``.
        - A replica, router or gateway is no longer reported as not serving because
          our request waited in a long queue.
        - A request with ``previous_response_id`` reaches the replica that holds the
          response, and a moving ``cache_control`` does not move a conversation.
        - A service on one host also keeps its history on a spare, so that a failover
          keeps its pin.
        - A stream that a replica breaks off is counted as 502, so the alerts see
          it.
        - A value that does not fit its YAML tag in your own recipe, such as ``!!bool
          maybe``, is a finding that names the file.
        - After any number of rotations of the engine's key, a gateway sends each
          replica the key that it takes, and keeps no key that no replica takes.
        - An engine that gave the gate no answers, such as 503 to everything, no longer
          passes it.
        - An engine that takes minutes to answer, or to load an adapter, no longer
          holds up the other services of a run.
        - An error in a service no longer keeps a key from being revoked.
        - An outgoing connection could take a port of KV transfer or HCCL, and the
          engine then failed after its load. A run now reserves a container's ports
          in ``net.ipv4.ip_local_reserved_ports`` when it starts the container, and
          at each boot. A replica that runs already gets this at its next update,
          or with ``restart.yml``.
        - Comparing benchmarks of different numbers of replicas gives a warning.
        - Giving an adapter's name a new directory now drains and restarts the replicas
          in turn, where another replica can take the requests. It always does with
          vLLM 0.11.1 to 0.34 and prefix caching, whose cache went on using what the
          old adapter had computed.
        - If ``monitoring.yml`` cannot reach a monitoring host or write there, a finding
          and the recap name that host, and not a healthy NPU host.
        - MindIE replicas on one host no longer meet on the same LCCL port, which
          could fail or hang their start. A running replica gets its own ports with
          its next change.
        - MindIE's torch backend no longer gets ``INF_NAN_MODE_ENABLE=0``, which torch_npu
          refuses on A2 and A3.
        - New replicas get the build that the others run, even if its tag has moved.
        - One 503 or closed connection on ``/health`` no longer makes a replica count
          as broken.
        - Pangu Pro MoE with ``ep`` on 310P is no longer refused, and dp on a dense
          model with prefill and decode is.
        - Renaming a service that keeps its ``served_name`` is a rolling update. To
          prune the old service, ``ascend_only`` needs only the new name.
        - Small chunked bodies are no longer refused for lack of room, one team's
          bodies cannot keep another's out, and requests that got 404 or 5xx do not
          count against ``requests_per_minute``.
        - The firewall checks cover all hosts of a KV cache pool, and each replica
          tries to reach the pool's master.
        - The gate also judges a prefill or decode replica that answers only through
          a router.
        - The gate's questions to a slow or silent engine no longer keep other services
          waiting.
        - The history keeps the last 10 verified versions, however many other runs
          came between.
        - Under Podman, a gateway's old container no longer starts again beside the
          new container after a change of its image.
        - While a host is away, an update leaves a replica serving even where ``max_unavailable``
          would cover all the others. With ``--limit``, it counts the replicas that
          a gateway takes for down, and tries the KV cache pool's master first.
        - With several gateway hosts, a replica goes back into rotation at all of
          them, also when one is slower than the others.
        - '``--enable-sleep-mode`` starts, containers on Ascend 950 get the host''s
          libraries for the fabric, and routers and SGLang pass a web proxy by.'
        - '``import_services.yml`` finds the config.json of a MindIE 3.0 that was
          installed as a wheel.'
        - '``monitoring.yml`` works for a service that is pinned to a version with
          another image or other weights.'
        - '``qwen3-32b``, ``qwen3-14b`` and ``qwen3-8b`` have a variant with vLLM
          on A2 and A3, and the plan suggests only a recipe that has the service''s
          engine.'
        - '``recipes.yml`` with a hardware, engine or profile in ``ascend_only`` lists
          only those variants.'
        - '``restart.yml`` checks devices first, and starts only what has passed the
          gate.'
      major_changes:
        - A service with ``replicas`` is placed on free devices, and what runs stays
          where it is. Behind a gateway or the endpoint, a single replica is updated
          or moved with no outage when devices are free.
        - Before anything is drained, the engine in the new image reads the planned
          command, in a container with no NPU and no network. Its refusal is the error
          ``image.refuses``. ``preflight.yml`` and check mode start that container
          too.
        - '``benchmark.yml`` takes a ``target`` and a ``rate``, and finds how much
          one replica carries and how many replicas the rate needs. It replays a ``requests_file``,
          and measures embedding and reranking.'
        - '``evaluate.yml`` asks a running service generated questions, and counts
          broken tool calls, broken JSON, lost turns and garbled text. It also takes
          your own requests.'
        - '``rollback.yml`` pins a service to an earlier version. The service keeps
          today''s places and secrets, and is still repaired, scaled and moved.'
      minor_changes:
        - A device's fault codes now decide whether ``device.health`` is an error.
          An ``Alarm`` whose codes the vendor calls harmless is a warning, and a ``Warning``
          with a serious code is an error.
        - A recipe file's error names a tab, a no-break space or a Markdown fence
          as the cause.
        - A run prints far fewer lines, since it takes its steps within one task.
          ``-v`` shows each step.
        - A run prints its plan and each finding once. The message of a failed host
          names only the codes of the errors. Their causes and fixes are in the summary
          and in the artifact ``npufleet_result``.
        - A team may have ``tokens_per_day`` and ``tokens_per_month``, and an empty
          list of ``keys`` shuts it out.
        - Among services with one served name, ``traffic`` gives a service its share
          at the endpoint. The metrics have a label ``service``.
        - An update reads the weights into the page cache before it drains a replica,
          where memory allows. ``ascend_read_ahead=false`` switches that off.
        - Every recipe with vLLM has a revision 2, on vllm-ascend 0.30.0.post2 or
          0.23.0.post1. A bare name stays revision 1 and now warns of that. Write
          ``NAME@2`` to move, or ``NAME@1`` to stay.
        - For an exception that no signature knows, the cause says from the traceback
          what the engine was doing.
        - Gateways and the endpoint are one proxy. Both count every request's tokens,
          also of streams that ask for no ``usage`` or that the client leaves, and
          the counts outlast restarts and boots.
        - Gateways and the endpoint pass CORS preflights, ``/pooling``, ``/v1/classify``,
          ``/v1/tokenize``, ``/v1/detokenize`` and ``/v1/responses/ID``, and keep
          clients' connections alive.
        - In a fleet of mixed hardware, a new service with a recipe and ``replicas``
          takes another hardware than the commonest if only then everything fits.
        - New recipes for DeepSeek-V4.1-Flash, DeepSeek-OCR-2, Gemma 4, GLM-5.3-Flash,
          Hy4, Kimi K3 and K3.1 Pro, MiniMax-M3 and M3.1-Flash, PaddleOCR-VL, Qwen3.8,
          Qwen4-35B-A3B, and Qwen3's Coder-30B, VL, VL embedding and reranker, Omni
          and ASR models.
        - Recipes and memory budgets are shown by ``plan.yml``, and otherwise only
          for the services in which a replica starts.
        - Runs start sooner, since the controller keeps the collection's compiled
          code in ``~/.ansible/npufleet-ascend``.
        - Tables fit 120 columns, have the state second, and explain states such as
          ``frozen``. Columns that do not fit follow in a second table.
        - The benchmark file records the version and the number of replicas, and a
          comparison names what differs.
        - The directory ``starter`` is a project to copy, with ``ansible.cfg``, an
          inventory, ``group_vars`` and a vault.
        - The gate asks a small sample of the checks of ``evaluate.yml``, and compares
          the rates of the two versions. So it stops a version that breaks tool calls,
          and passes a weak model.
        - The history tells a canary from the rest of an update, and notes new keys,
          secrets or certificates.
        - The manual has a guide, in English and Chinese, that goes from accepting
          a rack to billing a month. It takes the place of "A first deployment".
        - The manual's table of a service's keys says which part each key belongs
          to, and where else it may be given.
        - The new playbook ``health.yml`` checks fault codes, memory errors, links,
          flaps and optics, pings across the NPU network, and compares drivers, firmware,
          TLS switches and host settings. ``ascend_load_test=true`` also measures
          the idle links.
        - The new playbook ``maintain.yml`` runs ``ascend_tasks`` on each host and
          reboots it with ``ascend_reboot=true``, with no outage. It stops at the
          first failure, and the same command goes on from there. ``driver.yml`` does
          the same with the role ``driver``.
        - The new role ``driver`` installs or upgrades the NPU driver and firmware
          with the vendor's installers, after checking what they need.
        - The plan knows the values of cache types, block sizes and the fields of
          vLLM's JSON flags by release, what each chip runs, and the builds and faults
          of which the vendor warns. It also checks the drafter, the quantisation
          and the parsers against the weights, and warns of experts that span super
          pods.
        - The playbook ``usage.yml`` prints the requests and tokens of each team,
          and writes them as CSV or JSON. It warns if a gateway host with counts of
          those days has left the inventory.
        - The schemas now know the keys under ``tls`` and ``router.container``.
        - The sides of a recipe that both have ``replicas`` may run on any of the
          service's hosts, so two such services no longer ask for the same ones.
        - The summary says when ``monitoring.yml`` is due.
        - Up to vllm-ascend 0.16, a ModelSlim export gets ``--quantization ascend``.
        - With ``ascend_gateway_address``, one address floats between the gateway
          hosts. ``ascend_maintenance`` works on those hosts too, and moves the address
          without breaking open requests.
        - '``ascend_npu_exporter_port`` has ``monitoring.yml`` add the vendor''s npu-exporter
          to the targets. Its alerts are in ``ascend-device-rules.yml``; if you run
          Prometheus with a configuration of your own, add that file to ``rule_files``.'
        - '``discover.yml`` warns of a faulty device, a link that is down, and TLS
          switches that differ.'
        - '``health.yml`` names a link whose error counters grow, and a card whose
          PCIe link has lost lanes.'
        - '``monitoring.yml`` writes its files in one call. A monitoring host needs
          Python 3.7 or newer, as all other hosts do.'
        - '``status.yml`` and ``deploy.yml`` name a faulty device, with the meaning
          of its fault codes and what to do. ``status.yml`` fails on a serious fault
          of a device that a replica holds.'
        - '``status.yml`` shows each replica''s queue, and warns when a replica is
          overloaded.'
        - vLLM and SGLang keep their compile caches from one start to the next, and
          the summary says how long each phase took.
      release_summary: Upgrading restarts no engine. The first ``deploy.yml`` reloads
        each gateway, and stores the gateways and the history in formats that 0.2.0
        cannot read. It also deletes the secrets of earlier versions from the hosts.
        Read the breaking changes, and run ``plan.yml`` after the upgrade, because
        it finds more mistakes.
      security_fixes:
        - From a replica's next update, its launcher masks secrets in the container's
          log. Older SGLang printed its API key there, so change that key.
        - Hosts no longer keep the secrets of earlier versions, and a rollback does
          not revive them. The first deploy deletes those that are there.
        - Where a service's API is closed, so are its engine's further HTTP ports.
        - Without pipelining, a killed run could leave secrets in a host's ``~/.ansible/tmp``.
          They are now encrypted there, with a key that lasts for one call. To remove
          what earlier runs left, delete ``~/.ansible/tmp/ansible-tmp-*`` of the login
          user on each host while no playbook runs.
        - '``logs.yml`` and ``bug_report.yml`` wrote files that every user of the
          controller could read, although an engine''s log may hold prompts. They
          now have mode 0600. If another account collects them, change their mode
          after the run. Delete the files of earlier runs, or restrict their directory.'
    fragments:
      - 0.3.0.yml
      - answers.yml
      - closed-by-default.yml
      - engine-rules.yml
      - health.yml
      - images-and-recipes.yml
      - keys.yml
      - manual.yml
      - mixed-fleets.yml
      - output.yml
      - placement.yml
      - proxy.yml
      - queues.yml
      - reserved-ports.yml
    modules:
      - description: 'Internal: check for, run and verify the vendor''s installers
          of driver and firmware'
        name: driver
        namespace: ''
      - description: 'Internal: write the files for Prometheus in one call'
        name: monitoring_files
        namespace: ''
      - description: 'Internal: make the first call of a run on a host'
        name: observe_host
        namespace: ''
      - description: 'Internal: say which hosts run the operator''s tasks now, or
          take in how that ended'
        name: turn
        namespace: ''
    release_date: '2027-01-05'
