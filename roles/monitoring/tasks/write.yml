---
- name: Write the files
  delegate_to: "{{ __monitoring_host }}"
  run_once: true
  block:
    - name: Write the alert rules, the dashboard and the scrape configuration
      ansible.builtin.copy:
        src: "{{ role_path }}/files/"
        # This way a directory that is there already keeps its mode.
        dest: "{{ __monitoring_directory }}/"
        mode: "0644"
        directory_mode: "0755"

    - name: Write the targets
      ansible.builtin.copy:
        # Without the filter, ansible-core before 2.19 would turn the text into data.
        content: "{{ __monitoring.targets | string }}"
        dest: "{{ __monitoring_directory }}/{{ __monitoring.targets_name }}"
        mode: "0644"
