---
minor_changes:
  - In a fleet of mixed hardware, a new service with a recipe and ``replicas`` takes another hardware than the commonest if only then everything fits.
  - The sides of a recipe that both have ``replicas`` may run on any of the service's hosts, so two such services no longer ask for the same ones.
  - A recipe file's error names a tab, a no-break space or a Markdown fence as the cause.
