---
# Written by npufleet.ascend, which overwrites any change.
# Run Prometheus with this file, or copy rule_files and scrape_configs into your own with the directory before each path.
global:
  evaluation_interval: 15s

rule_files:
  - ascend-rules.yml
  - ascend-device-rules.yml

scrape_configs:
  - job_name: ascend
    scrape_interval: 15s
    scrape_timeout: 10s
    file_sd_configs:
      - files:
          - ascend-targets.*.json
    tls_config:
      # A gateway's certificate seldom names the address of its host, and a scrape sends no secret.
      insecure_skip_verify: true
