---
minor_changes:
  - The manual's table of a service's keys says which part each key belongs to, and where else it may be given.
  - The schemas now know the keys under ``tls`` and ``router.container``.
security_fixes:
  - Without pipelining, a killed run could leave secrets in a host's ``~/.ansible/tmp``. They are now encrypted there, with a key
    that lasts for one call. To remove what earlier runs left, delete ``~/.ansible/tmp/ansible-tmp-*`` of the login user on
    each host while no playbook runs.
breaking_changes:
  - Taking over a container that was run with ``--rm`` is now refused, since stopping it deletes it and leaves no way back.
    Save what it holds, and then add ``container.no_way_back`` to ``ascend_ignore_findings``.
bugfixes:
  - A disk that fills during an update no longer stops an engine that has loaded.
  - An engine that takes minutes to answer, or to load an adapter, no longer holds up the other services of a run.
  - One 503 or closed connection on ``/health`` no longer makes a replica count as broken.
  - A prefill/decode recipe no longer gives the service's ``spares`` to its sides as working hosts.
  - A value that does not fit its YAML tag in your own recipe, such as ``!!bool maybe``, is a finding that names the file.
