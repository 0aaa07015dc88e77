---
minor_changes:
  - >-
    The manual has a guide, in English and Chinese, that goes from accepting a rack to billing a month. It takes the
    place of "A first deployment".
  - The directory ``starter`` is a project to copy, with ``ansible.cfg``, an inventory, ``group_vars`` and a vault.
security_fixes:
  - >-
    ``logs.yml`` and ``bug_report.yml`` wrote files that every user of the controller could read, although an engine's
    log may hold prompts. They now have mode 0600. If another account collects them, change their mode after the run.
    Delete the files of earlier runs, or restrict their directory.
