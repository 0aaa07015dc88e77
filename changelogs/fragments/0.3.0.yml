---
release_summary: >-
  Upgrading restarts no engine. The first ``deploy.yml`` reloads each gateway, and stores the gateways and the history
  in formats that 0.2.0 cannot read. It also deletes the secrets of earlier versions from the hosts. Read the breaking
  changes, and run ``plan.yml`` after the upgrade, because it finds more mistakes.
