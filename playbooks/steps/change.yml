---
# The role serve, in three plays. Each has only the hosts that it needs, so a wave costs the same in any fleet.
- name: Hold the services, and put the new files in place
  hosts: "{{ hostvars.localhost.__ascend_plays.held | default('!all', true) }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Stage, or note that the run has stopped
      any_errors_fatal: true
      block:
        - name: Stage
          ansible.builtin.import_role:
            name: npufleet.ascend.serve
            tasks_from: stage
            rolespec_validate: false
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: ../tasks/stopped.yml

- name: Replace replicas
  hosts: "{{ hostvars.localhost.__ascend_plays.rolling | default('!all', true) }}"
  serial: "{{ hostvars.localhost.__ascend_plays.batch_sizes | default(0, true) }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Touch no further replica after a failure
      ansible.builtin.meta: end_play
      when: hostvars.localhost.__ascend_stopped

    - name: Work through these hosts' waves, or note that the run has stopped
      any_errors_fatal: true
      block:
        - name: Work through the waves
          ansible.builtin.import_role:
            name: npufleet.ascend.serve
            tasks_from: waves
            rolespec_validate: false
          vars:
            __serve_waves: "{{ lookup('npufleet.ascend.work', 'work.waves_of', inventory_hostname) }}"
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: ../tasks/stopped.yml

- name: Finish
  hosts: "{{ hostvars.localhost.__ascend_plays.held | default(hostvars.localhost.__ascend_first_host, true) | default('!all') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Clear away gateways, and release the services
      block:
        - name: Clear away gateways
          ansible.builtin.import_role:
            name: npufleet.ascend.serve
            tasks_from: retire
            rolespec_validate: false
          when: not hostvars.localhost.__ascend_stopped
      always:
        - name: Release the services
          ansible.builtin.import_role:
            name: npufleet.ascend.serve
            tasks_from: release
            rolespec_validate: false

    - name: Fail for what could not be done
      npufleet.ascend.conclude:
        stopped: "{{ hostvars.localhost.__ascend_stopped }}"
      run_once: true
