---
- name: Change the services while holding them
  any_errors_fatal: true
  block:
    - name: Put the new files in place
      ansible.builtin.import_tasks: stage.yml

    - name: Replace the replicas
      ansible.builtin.import_tasks: waves.yml

    - name: Clear away gateways
      ansible.builtin.import_tasks: retire.yml

  always:
    - name: Release the services
      ansible.builtin.import_tasks: release.yml
