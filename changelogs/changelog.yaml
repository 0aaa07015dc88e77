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
