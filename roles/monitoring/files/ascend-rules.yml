---
# Written by npufleet.ascend, which overwrites any change.
groups:
  - name: ascend-replicas
    rules:
      # `up` stands in for a member that is gone, and for an engine that is scraped without its launcher.
      - record: replica:ascend_serving:min
        expr: min by (owner, service, role, replica) (ascend_member_whole or up{job="ascend-replicas"})

      - alert: AscendReplicaDown
        expr: min by (owner, service, role, replica, host) (up{job="ascend-replicas"}) == 0
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.replica }} does not answer on {{ $labels.host }}"
          description: >-
            Its container is stopped, or its host or launcher port cannot be reached. status.yml says which.
            If it serves or was removed on purpose, run monitoring.yml again: the targets are out of date,
            or an earlier release started it with a launcher that has no metrics.

      - alert: AscendReplicaNotServing
        expr: replica:ascend_serving:min == 0 unless on (owner, replica) up{job="ascend-replicas"} == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.replica }} runs, but has not served for 30 minutes"
          description: It is still loading, or waits for a member. logs.yml shows how far it has come.

      - alert: AscendReplicaCrashLooping
        expr: max by (owner, service, role, replica, host) (max_over_time(ascend_member_failures[5m])) > 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.replica }} has failed {{ $value }} times in a row on {{ $labels.host }}"
          description: logs.yml names the first cause.

      - alert: AscendReplicaRestarted
        expr: max by (owner, service, role, replica) (increase(ascend_member_restarts_total[15m])) > 0
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.replica }} has started again in the last 15 minutes"
          description: It has healed itself, or its host has booted. logs.yml names the first cause.

      - alert: AscendServiceDown
        expr: max by (owner, service, role) (replica:ascend_serving:min) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "None of the watched {{ $labels.role }} replicas of {{ $labels.service }} serves"
          description: status.yml says how each is, and deploy.yml starts those that are stopped.

      - alert: AscendRequestsWaiting
        expr: >-
          max by (owner, service, role, replica)
          ({job="ascend-replicas",
          __name__=~"(vllm:|fastdeploy:)?num_requests_(waiting|enqueued)|sglang:num_(decode_prealloc_)?queue_reqs"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Requests have queued at {{ $labels.replica }} for 15 minutes"
          description: The service gets more than it can take. Add replicas, or send it less.

  - name: ascend-gateways
    rules:
      - alert: AscendGatewayDown
        expr: up{job="ascend-gateways"} == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "The gateway of {{ $labels.service }} on {{ $labels.host }} does not serve"
          description: >-
            It is stopped or cannot be reached, and deploy.yml starts it.
            A gateway that gives Prometheus no metrics also counts as down while it has no replica.

      - alert: AscendGatewayHasNoReplica
        expr: haproxy_backend_active_servers{job="ascend-gateways", proxy="replicas"} == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "The gateway of {{ $labels.service }} on {{ $labels.host }} has no replica to send requests to"
          description: No replica serves, or the gateway cannot reach their launcher ports.

      # Only the first figure has streams that break off. A gateway from an earlier release has only the second.
      - alert: AscendGatewayErrors
        expr: >-
          sum by (owner, service, host) (rate(ascend_endpoint_requests_total{job="ascend-gateways", code=~"5.."}[5m]))
          / sum by (owner, service, host) (rate(ascend_endpoint_requests_total{job="ascend-gateways"}[5m])) > 0.05
          or
          sum by (owner, service, host) (rate(haproxy_backend_http_responses_total{job="ascend-gateways", code="5xx"}[5m]))
          / sum by (owner, service, host) (rate(haproxy_backend_http_responses_total{job="ascend-gateways"}[5m])) > 0.05
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to {{ $labels.service }} fail on {{ $labels.host }}"
          description: The replicas answer with server errors, or not at all. logs.yml collects their logs.

  - name: ascend-endpoint
    rules:
      - alert: AscendEndpointDown
        expr: up{job="ascend-endpoint"} == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "The endpoint on {{ $labels.host }} does not serve"
          description: It is stopped or cannot be reached, and deploy.yml starts it.

      - alert: AscendEndpointModelDown
        expr: ascend_endpoint_replicas{job!="ascend-gateways"} == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "The endpoint on {{ $labels.host }} has no replica of {{ $labels.model }}"
          description: No replica serves, or the endpoint cannot reach their launcher ports.

      - alert: AscendEndpointErrors
        expr: >-
          sum by (owner, model, host) (rate(ascend_endpoint_requests_total{job!="ascend-gateways", code=~"5.."}[5m]))
          / sum by (owner, model, host) (rate(ascend_endpoint_requests_total{job!="ascend-gateways"}[5m])) > 0.05
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests for {{ $labels.model }} fail on {{ $labels.host }}"
          description: The replicas answer with server errors, or not at all. logs.yml collects their logs.

      - alert: AscendTeamAtItsLimit
        expr: >-
          sum by (owner, team) (rate(ascend_endpoint_requests_total{code="429"}[5m]))
          / sum by (owner, team) (rate(ascend_endpoint_requests_total[5m])) > 0.1
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests of {{ $labels.team }} are refused for its limits"
          description: Raise its limits or its budget of tokens, or ask the team to send less.
