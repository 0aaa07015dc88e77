---
minor_changes:
  - A run prints far fewer lines, since it takes its steps within one task. ``-v`` shows each step.
  - A run prints its plan and each finding once. The message of a failed host names only the codes of the errors.
    Their causes and fixes are in the summary and in the artifact ``npufleet_result``.
  - Tables fit 120 columns, have the state second, and explain states such as ``frozen``.
    Columns that do not fit follow in a second table.
  - Recipes and memory budgets are shown by ``plan.yml``, and otherwise only for the services in which a replica starts.
  - The history tells a canary from the rest of an update, and notes new keys, secrets or certificates.
  - The summary says when ``monitoring.yml`` is due.
  - "``monitoring.yml`` writes its files in one call. A monitoring host needs Python 3.7 or newer, as all other hosts do."
  - Runs start sooner, since the controller keeps the collection's compiled code in ``~/.ansible/npufleet-ascend``.
bugfixes:
  - "If ``monitoring.yml`` cannot reach a monitoring host or write there, a finding and the recap name that host, and not a healthy NPU host."
  - "``monitoring.yml`` works for a service that is pinned to a version with another image or other weights."
