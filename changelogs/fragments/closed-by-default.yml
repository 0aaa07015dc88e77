---
breaking_changes:
  - >-
    ``weights.yml`` no longer replaces a model with another version while replicas run from its directory (``model.in_use``).
    Give ``model`` a new directory, or run ``stop.yml`` first. While they run, it also keeps your edits of files such as ``config.json``.
  - >-
    ``gateway.open`` is now an error, since such a gateway or endpoint lets anybody past MindIE's mutual TLS or a gateway's keys.
    Set ``gateway.api_keys``, give the endpoint ``teams``, or set ``endpoint: false``. To keep it open, add the code to ``ascend_ignore_findings``.
  - >-
    The next ``deploy.yml`` closes MindIE's management ports with prefill and decode, FastDeploy's queues and a KV cache pool's master
    to all but the fleet, and restarts no engine. Their hosts need nftables or iptables. To keep them open, set ``allow_from: any``.
  - >-
    From a replica's next update, only ``deploy.yml`` can change vLLM's adapters, and only a router's launcher can change its backends.
    If you load adapters yourself, set ``VLLM_ALLOW_RUNTIME_LORA_UPDATING`` to 1 in ``env``.
  - >-
    From its next update, the router of a vllm-ascend service with prefill, decode and a ``VLLM_API_KEY`` asks clients for that key.
    Give it to clients that call the router, or a gateway without ``api_keys``. Until then, ``status.yml`` warns with ``split.open_router``.
security_fixes:
  - From a replica's next update, its launcher masks secrets in the container's log. Older SGLang printed its API key there, so change that key.
  - Where a service's API is closed, so are its engine's further HTTP ports.
bugfixes:
  - >-
    Giving an adapter's name a new directory now drains and restarts the replicas in turn, where another replica can take the requests.
    It always does with vLLM 0.11.1 to 0.34 and prefix caching, whose cache went on using what the old adapter had computed.
  - A deploy that mends a shard no longer undoes your edit of ``config.json``, and a new host gets that edit with its copy.
