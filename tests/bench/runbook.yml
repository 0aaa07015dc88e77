---
# The baseline of the first deploy: vllm-ascend's steps for several nodes, one task a step, with nothing of the
# collection. It makes the checks that deploy.yml makes on hosts. A check that needs no further call is a failed_when.
- name: Serve one replica on each pair of hosts
  hosts: ascend
  gather_facts: false
  any_errors_fatal: true
  vars:
    image: "{{ lab_images.vllm }}"
    model: "{{ lab_models.dense }}"
    devices: [0, 1, 2, 3, 4, 5, 6, 7]
    hccn_tool: /usr/local/Ascend/driver/tools/hccn_tool
    position: "{{ groups.ascend.index(inventory_hostname) }}"
    rank: "{{ position | int % 2 }}"
    leader: "{{ hostvars[groups.ascend[position | int - rank | int]].ansible_host }}"
    peer: "{{ groups.ascend[position | int + 1 - 2 * rank | int] }}"
    interface: '{{ addresses.stdout | regex_findall("(\S+) +inet " ~ ansible_host ~ "/") | first }}'
    control_devices: [/dev/davinci_manager, /dev/devmm_svm, /dev/hisi_hdc]
    mounts:
      - /usr/local/dcmi
      - /usr/local/bin/npu-smi
      - /usr/local/Ascend/driver/lib64
      - /usr/local/Ascend/driver/version.info
      - /etc/ascend_install.info
      - /etc/hccn.conf
      - "{{ hccn_tool }}"
      - "{{ model }}"
  tasks:
    - name: Check that the devices are healthy and idle
      ansible.builtin.command: npu-smi info
      register: smi
      changed_when: false
      failed_when: smi.stdout.count('| OK') != 8 or smi.stdout.count('No running processes') != 8

    - name: Read the driver's version
      ansible.builtin.slurp:
        src: /usr/local/Ascend/driver/version.info
      register: driver

    - name: Check that the device nodes and the driver's files exist
      ansible.builtin.command: ls -d {{ (control_devices + mounts) | join(' ') }}
      changed_when: false

    - name: Find the host's interface
      ansible.builtin.command: ip -o addr show
      register: addresses
      changed_when: false

    - name: Check that the ports are free
      ansible.builtin.command: ss -Hltn
      register: listening
      changed_when: false
      failed_when: listening.stdout is search(':(8000|29501|600[0-3][0-9]) ')

    - name: Check that no container holds a device
      ansible.builtin.shell: set -o pipefail; docker ps -q | xargs -r docker inspect
      args:
        executable: /bin/bash
      register: containers
      changed_when: false
      failed_when: containers.rc != 0 or containers.stdout is search('/dev/davinci[0-9]|ASCEND_VISIBLE_DEVICES')

    - name: Check the room on Docker's disk
      ansible.builtin.shell: df --output=avail "$(docker info --format {{ '{{.DockerRootDir}}' }})"
      register: disk
      changed_when: false
      failed_when: disk.stdout_lines[-1] | int < 65536

    - name: Check each device's link, its TLS switch, and that it has its saved address
      ansible.builtin.shell: |
        set -eo pipefail
        for i in {{ devices | join(' ') }}; do
          {{ hccn_tool }} -i $i -link -g | grep 'link status: UP' >&2
          {{ hccn_tool }} -i $i -tls -g | grep -F 'tls switch[0]' >&2
          address=$({{ hccn_tool }} -i $i -ip -g | sed -n 's/^ipaddr://p')
          grep -qxF "address_$i=$address" /etc/hccn.conf
          echo "$address"
        done
      args:
        executable: /bin/bash
      register: ips
      changed_when: false

    - name: Ping the other host from each device
      ansible.builtin.shell: |
        set -eo pipefail
        targets=({{ hostvars[peer].ips.stdout_lines | join(' ') }})
        for i in {{ devices | join(' ') }}; do
          {{ hccn_tool }} -i $i -ping -g address "${targets[(i + 1) % 8]}" | grep ' 0.00% packet loss'
        done
      args:
        executable: /bin/bash
      changed_when: false

    - name: Check that TCP reaches the other host
      ansible.builtin.command: bash -c 'true </dev/tcp/{{ hostvars[peer].ansible_host }}/29501'
      register: tcp
      changed_when: false
      failed_when: "'refused' not in tcp.stderr"

    - name: Check that the model's heads divide among the devices
      ansible.builtin.slurp:
        src: "{{ model }}/config.json"
      register: config
      failed_when: (config.content | b64decode | from_json).num_attention_heads % 8 != 0

    - name: Read the index of the weights
      ansible.builtin.slurp:
        src: "{{ model }}/model.safetensors.index.json"
      register: index

    - name: Check that every shard is there, and that they are whole and fit
      ansible.builtin.find:
        paths: "{{ model }}"
        patterns: "*.safetensors"
      register: shards
      vars:
        stated: "{{ index.content | b64decode | from_json }}"
        size: "{{ shards.files | sum(attribute='size') }}"
      failed_when: >-
        stated.weight_map.values() | difference(shards.files | map(attribute='path') | map('basename')) | length > 0
        or not stated.metadata.total_size <= size | int < 16 * 56 * 2**30

    - name: Check the image's architecture and chip
      ansible.builtin.shell: docker image inspect {{ image }} && uname -m
      register: inspected
      changed_when: false
      failed_when: >-
        inspected.rc != 0 or 'SOC_VERSION=ascend910b' not in inspected.stdout
        or {'x86_64': 'amd64', 'aarch64': 'arm64'}[inspected.stdout_lines[-1]] not in inspected.stdout

    - name: Check that both hosts have the same driver, weights and image
      ansible.builtin.assert:
        quiet: true
        that:
          - driver.content == hostvars[peer].driver.content
          - config.content == hostvars[peer].config.content
          - shards.files | sum(attribute='size') == hostvars[peer].shards.files | sum(attribute='size')
          - inspected.stdout_lines[2] == hostvars[peer].inspected.stdout_lines[2]

    - name: Write the start script
      ansible.builtin.copy:
        dest: /srv/serve.sh
        mode: "0755"
        content: |
          export HCCL_IF_IP={{ ansible_host }} VLLM_HOST_IP={{ ansible_host }}
          export GLOO_SOCKET_IFNAME={{ interface }} TP_SOCKET_IFNAME={{ interface }} HCCL_SOCKET_IFNAME={{ interface }}
          exec vllm serve {{ model }} --served-model-name chat --tensor-parallel-size 8 --pipeline-parallel-size 2 \
            --distributed-executor-backend mp --nnodes 2 --node-rank {{ rank }} --master-addr {{ leader }} \
            {{ '--headless' if rank | int else '--host ' ~ ansible_host }}

    - name: Start the container
      ansible.builtin.command: >-
        docker run --detach --name chat --network host --shm-size 1g --restart unless-stopped
        {% for device in devices %} --device /dev/davinci{{ device }} {% endfor %}
        {% for device in control_devices %} --device {{ device }} {% endfor %}
        {% for path in mounts + ['/srv/serve.sh'] %} --volume {{ path }}:{{ path }}:ro {% endfor %}
        {{ image }} bash /srv/serve.sh
      changed_when: true

    - name: Wait for a real answer
      ansible.builtin.uri:
        url: http://{{ leader }}:8000/v1/chat/completions
        method: POST
        use_proxy: false
        body_format: json
        body: {model: chat, max_tokens: 16, messages: [{role: user, content: "Who are you?"}]}
      register: answer
      until: answer.status == 200
      retries: 120
      delay: 1
      when: rank | int == 0

    - name: Check that the container has stayed up
      ansible.builtin.command: docker inspect --format '{{ "{{.State.Status}} {{.RestartCount}}" }}' chat
      register: state
      changed_when: false
      failed_when: state.stdout != 'running 0'
