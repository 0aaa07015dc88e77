---
- name: Change the services while holding them
  any_errors_fatal: true
  block:
    - name: Keep other runs away
      npufleet.ascend.hold:
        hold: "{{ plan_result.hold }}"
        observed: "{{ plan_result.work.holding.observed[inventory_hostname] }}"
      when: inventory_hostname in plan_result.work.holding.observed

    # Before the specs, or a member that heals would start with an adapter that cannot be loaded.
    - name: Load and unload adapters
      npufleet.ascend.members:
        orders: "{{ plan_result.work.adapters[inventory_hostname] }}"
        hold: "{{ plan_result.hold }}"
      when: inventory_hostname in plan_result.work.adapters

    - name: Write specs and engine files
      npufleet.ascend.generation:
        specs: "{{ plan_result.work.specs[inventory_hostname] }}"
        launcher: "{{ dict(__serve_launcher | map('basename') | zip(query('ansible.builtin.file', *__serve_launcher))) }}"
      vars:
        __serve_launcher: "{{ query('ansible.builtin.fileglob', role_path ~ '/files/*.py') }}"
      when: inventory_hostname in plan_result.work.specs

    - name: Write secrets
      npufleet.ascend.generation_secrets:
        specs: "{{ plan_result.work.specs[inventory_hostname] }}"
        sealed: "{{ __plan_inventory.sealed[inventory_hostname] }}"
      when: inventory_hostname in plan_result.work.specs
      no_log: true

    - name: Work through the waves
      ansible.builtin.include_tasks: wave.yml
      loop: "{{ range(plan_result.work.waves | length) | list }}"
      loop_control:
        loop_var: __serve_index
        label: wave {{ __serve_index + 1 }}
      vars:
        __serve_wave: "{{ plan_result.work.waves[__serve_index] }}"

    - name: Remove the gateways that are done with
      ansible.builtin.import_role:
        name: npufleet.ascend.gateway
        tasks_from: step
      vars:
        gateway_title: remove those that are done with
        gateway_step: "{{ plan_result.work.gateway_end }}"
      when: plan_result.work.gateway_end | length > 0

  always:
    - name: Let other runs in
      npufleet.ascend.hold:
        hold: "{{ plan_result.hold }}"
      when: inventory_hostname in plan_result.work.holding.observed
      timeout: 60
      ignore_unreachable: true

    - name: Let other runs in at the gateways
      ansible.builtin.import_role:
        name: npufleet.ascend.gateway
        tasks_from: step
      vars:
        gateway_title: let other runs in
        gateway_step: {release: true}
