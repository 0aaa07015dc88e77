---
# What awx.yml puts on the controller.
__awx_prefix: "{{ ascend_awx_prefix | default('Ascend', true) }}"
__awx_organization: "{{ ascend_awx_organization | default('Default', true) }}"
__awx_has_image: "{{ ascend_awx_image | default('', true) | length > 0 }}"
__awx_asks_for_inventory: "{{ not ascend_awx_inventory | default('', true) }}"

__awx_templates:
  - playbook: plan
    description: Validate the inventory and print the layout, contacting no host
    asks: [only, ignore_findings, plan_file, report_file]
  - playbook: recipes
    description: List the recipes, contacting no host
    asks: [only_recipes, recipes_file]
  - playbook: preflight
    description: Check the inventory against the hosts, images, weights and networks
    asks: [only, prune, ignore_findings, ping_matrix, plan_file, report_file]
    takes_limit: true
  - playbook: deploy
    description: Bring the hosts in line with the inventory
    asks: [only, prune, failover, failback, ignore_findings]
    changes_hosts: true
    takes_limit: true
  - playbook: rollback
    description: Roll services back to an earlier deployment
    asks: [only_to_roll_back, to]
    changes_hosts: true
  - playbook: history
    description: Print the past deployments of each service
    asks: [only, history_file]
  - playbook: usage
    description: Print the requests and tokens of each team
    asks: [since, until, usage_file]
  - playbook: benchmark
    description: Load the running services, and print their speed
    asks: [only, benchmark_file, report_file]
  - playbook: evaluate
    description: Ask the running services questions, and check their answers
    asks: [only, evaluate_file]
  - playbook: status
    description: Ask every replica whether it serves
    asks: [only, report_file]
    takes_limit: true
  - playbook: logs
    description: Collect every member's logs and name the first cause
    asks: [only, logs_dir]
    takes_limit: true
  - playbook: restart
    description: Restart replicas as they are, a few at a time
    asks: [only, ignore_findings]
    changes_hosts: true
    takes_limit: true
  - playbook: stop
    description: Stop replicas, keeping their containers
    asks: [only]
    changes_hosts: true
    takes_limit: true
  - playbook: remove
    description: Remove replicas, keeping weights and images
    asks: [only_required]
    changes_hosts: true
  - playbook: discover
    description: Write an inventory of the live hosts
    asks: [inventory_file, overwrite]
    # So that the inventory is in the log, when its file has gone with the job's container.
    shows_diff: true
    takes_limit: true
  - playbook: health
    description: Check the devices, links, drivers and settings of the hosts
    asks: [load_test, ignore_findings, health_file, report_file]
    takes_limit: true
  - playbook: maintain
    description: Run tasks on the hosts and reboot them, with no outage
    asks: [tasks, reboot, allow_downtime, ignore_findings]
    changes_hosts: true
    takes_limit: true
  - playbook: driver
    description: Install or upgrade the driver and firmware that the inventory names, with no outage
    asks: [allow_downtime, ignore_findings]
    changes_hosts: true
    takes_limit: true
  - playbook: import_services
    description: Write services for the engines that run in other containers
    asks: [services_file, overwrite]
    shows_diff: true
    takes_limit: true
  - playbook: network
    description: Set the NPU addresses from the inventory
    asks: [ignore_findings]
    changes_hosts: true
    takes_limit: true
  - playbook: weights
    description: Bring the weights to the hosts that lack them
    asks: [only, ignore_findings]
    changes_hosts: true
  - playbook: monitoring
    description: Write Prometheus targets and alert rules
    asks: [monitoring_dir]
  - playbook: bug_report
    description: Collect tool output, logs and findings into one masked file
    asks: [logs_dir]
    takes_limit: true

__awx_workflow:
  # Not a template's name, or its jobs would be taken for slices.
  name: "{{ __awx_prefix }} rollout"
  asks: [only, prune, ignore_findings]

__awx_survey_description: What is left empty keeps the inventory's value.

# No question has a default, since AWX would pass it as an extra var, which outranks the inventory.
__awx_questions:
  only:
    variable: ascend_only
    question_name: Services or replicas
    question_description: Names, separated by commas. Empty means the inventory's ascend_only, or else all of them.
    <<: &text {type: text, required: false, min: 0, max: 4096}
  only_required:
    variable: ascend_only
    question_name: Services or replicas to remove
    <<: &required
      question_description: Names, separated by commas.
      type: text
      required: true
      min: 1
      max: 4096
  only_to_roll_back: {<<: *required, variable: ascend_only, question_name: Services to roll back}
  to:
    <<: *text
    variable: ascend_to
    question_name: Number of the deployment
    question_description: As the history shows it. Empty means the one before the present one.
  since:
    <<: *text
    variable: ascend_since
    question_name: First day
    question_description: As 2027-01-01, in UTC. Empty means the first of the month.
  until:
    <<: *text
    variable: ascend_until
    question_name: Last day
    question_description: It is included. Empty means today.
  only_recipes:
    <<: *text
    variable: ascend_only
    question_name: Recipes
    question_description: Part of a name, such as qwen, or a hardware, an engine or a profile. Empty means all of them.
  ignore_findings:
    <<: *text
    variable: ascend_ignore_findings
    question_name: Errors to lower to warnings
    question_description: Codes of findings, separated by commas. They replace the inventory's list.
  prune:
    variable: ascend_prune
    question_name: Remove replicas that the inventory no longer describes?
    question_description: Otherwise they are reported and left serving.
    <<: &switch {type: multiplechoice, required: false, choices: ["false", "true"]}
  failover:
    <<: *switch
    variable: ascend_failover
    question_name: Move replicas from dead hosts to spares?
    question_description: Also from hosts in maintenance.
  failback:
    <<: *switch
    variable: ascend_failback
    question_name: Move replicas from spares back to their own hosts?
    question_description: Otherwise they stay where they are.
  ping_matrix:
    <<: *switch
    variable: ascend_ping_matrix
    question_name: Ping every device of a replica from every other host's?
    question_description: Slower, and finds a single bad link.
  tasks:
    <<: *text
    variable: ascend_tasks
    question_name: Task file to run on each host
    question_description: Its path in the project.
  reboot:
    <<: *switch
    variable: ascend_reboot
    question_name: Reboot each host?
    question_description: After its tasks.
  allow_downtime:
    <<: *switch
    variable: ascend_allow_downtime
    question_name: Accept an outage where there is no other way?
    question_description: Otherwise a service's last replica is left serving.
  load_test:
    <<: *switch
    variable: ascend_load_test
    question_name: Measure the links of idle devices?
    question_description: Slower, and finds a link that is slower than the others.
  overwrite:
    <<: *switch
    variable: ascend_overwrite
    question_name: Overwrite a file that differs?
    question_description: Otherwise the file is kept.
  plan_file:
    variable: ascend_plan_file
    question_name: Plan file to write
    <<: &path
      <<: *text
      question_description: It outlasts the job only under a path that AWX exposes to isolated jobs.
  report_file: {<<: *path, variable: ascend_report_file, question_name: HTML report to write}
  health_file: {<<: *path, variable: ascend_health_file, question_name: File of findings to write}
  history_file: {<<: *path, variable: ascend_history_file, question_name: History file to write}
  usage_file: {<<: *path, variable: ascend_usage_file, question_name: File of usage to write}
  benchmark_file: {<<: *path, variable: ascend_benchmark_file, question_name: File of figures to write}
  evaluate_file: {<<: *path, variable: ascend_evaluate_file, question_name: File of counts to write}
  recipes_file: {<<: *path, variable: ascend_recipes_file, question_name: List of recipes to write}
  inventory_file: {<<: *path, variable: ascend_inventory_file, question_name: Inventory file to write}
  services_file: {<<: *path, variable: ascend_services_file, question_name: Variables file to write}
  logs_dir: {<<: *path, variable: ascend_logs_dir, question_name: Directory for the logs}
  monitoring_dir: {<<: *path, variable: ascend_monitoring_dir, question_name: Directory for the targets and rules}

# The injectors are templates for AWX to fill in. It allows no space in one that is a key.
__awx_credential_types:
  - name: registry
    description: The login with which hosts pull images
    inputs:
      fields:
        - {id: host, type: string, label: Registry, help_text: "As in the names of its images, with the port if any."}
        - {id: username, type: string, label: Username}
        - {id: password, type: string, label: Password or token, secret: true}
      required: [host, username, password]
    injectors:
      extra_vars:
        ascend_registries:
          !unsafe "{{host}}":
            username: !unsafe "{{ username }}"
            password: !unsafe "{{ password }}"
  - name: Hugging Face
    description: The token and mirror for model_source
    inputs:
      fields:
        - {id: token, type: string, label: Token, secret: true}
        - {id: endpoint, type: string, label: Mirror, help_text: Its URL. Empty means the hub itself.}
    injectors:
      env:
        HF_TOKEN: !unsafe "{{ token }}"
        # The client would take an empty variable for the URL.
        HF_ENDPOINT: !unsafe "{{ endpoint | default('https://huggingface.co', true) }}"
  - name: ModelScope
    description: The token for model_source
    inputs:
      fields:
        - {id: token, type: string, label: Token, secret: true}
      required: [token]
    injectors:
      env:
        MODELSCOPE_API_TOKEN: !unsafe "{{ token }}"
