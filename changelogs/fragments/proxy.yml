---
minor_changes:
  - >-
    Gateways and the endpoint are one proxy. Both count every request's tokens, also of streams that ask for no
    ``usage`` or that the client leaves, and the counts outlast restarts and boots.
  - >-
    The playbook ``usage.yml`` prints the requests and tokens of each team, and writes them as CSV or JSON. It
    warns if a gateway host with counts of those days has left the inventory.
  - >-
    A team may have ``tokens_per_day`` and ``tokens_per_month``, and an empty list of ``keys`` shuts it out.
  - >-
    Among services with one served name, ``traffic`` gives a service its share at the endpoint. The metrics have a
    label ``service``.
  - >-
    Gateways and the endpoint pass CORS preflights, ``/pooling``, ``/v1/classify``, ``/v1/tokenize``,
    ``/v1/detokenize`` and ``/v1/responses/ID``, and keep clients' connections alive.
  - >-
    With ``ascend_gateway_address``, one address floats between the gateway hosts. ``ascend_maintenance`` works on
    those hosts too, and moves the address without breaking open requests.
breaking_changes:
  - >-
    Where a gateway or the endpoint asks for keys, the next deploy closes the replicas' own ports to all but the
    fleet's hosts, with nftables or iptables. If other clients call those ports, first give the service ``allow_from``
    with their networks, or with ``any``.
  - >-
    The playbook ``status.yml`` fails on a gateway whose keys, settings or replicas differ from the inventory. Deploy,
    and it passes again.
  - >-
    The metrics of an endpoint with ``teams`` can be read only by the hosts of ``ascend_monitoring``, or else by the
    controller. If Prometheus runs elsewhere, name its address in ``ascend_endpoint.metrics`` before you deploy.
  - >-
    The image of a service's gateway needs Lua, as the endpoint's does. The default image has it. If your own has not,
    change ``image``; until then the old configuration goes on serving.
  - >-
    Gateway directories are written in format 3, which earlier releases refuse.
bugfixes:
  - >-
    A gateway that was down during a change no longer accepts a revoked key, nor sends requests to another engine that
    has a replica's port.
  - >-
    An error in a service no longer keeps a key from being revoked.
  - >-
    A renamed service takes its gateway's port over with no outage.
  - >-
    A replica that answers 5xx or hangs up no longer draws most of the traffic. Its requests are tried on another
    replica, and it leaves the rotation until it is well.
  - >-
    A reload loses no request while a replica is down, nor one whose body is still arriving.
  - >-
    A stream that a replica breaks off is counted as 502, so the alerts see it.
  - >-
    Small chunked bodies are no longer refused for lack of room, one team's bodies cannot keep another's out, and
    requests that got 404 or 5xx do not count against ``requests_per_minute``.
  - >-
    A request with ``previous_response_id`` reaches the replica that holds the response, and a moving
    ``cache_control`` does not move a conversation.
  - >-
    After any number of rotations of the engine's key, a gateway sends each replica the key that it takes, and keeps
    no key that no replica takes.
