---
- name: Make a place for the packages
  ansible.builtin.file:
    path: "{{ __driver_before.directory }}"
    state: directory
    mode: "0755"

- name: Copy the packages
  vars:
    __driver_file: "{{ __driver_files[__driver_part] | expanduser }}"
  ansible.builtin.copy:
    # By itself, Ansible would not look for a relative path in the current directory.
    src: "{{ __driver_file | realpath if __driver_file is exists else __driver_file }}"
    dest: "{{ __driver_before.directory }}/{{ __driver_file | basename }}"
    mode: "0600"
  loop: "{{ __driver_before.pending }}"
  loop_control:
    loop_var: __driver_part

- name: Have the packages check themselves
  npufleet.ascend.driver:
    state: intact
    package: "{{ __driver_files.driver }}"
    firmware: "{{ __driver_files.firmware }}"
    leaving_owner: "{{ __driver_leaving_owner | default(omit) }}"
    ignore_findings: "{{ __driver_ignored }}"

- name: Add the account that the installer needs
  ansible.builtin.include_tasks: account.yml
  when: __driver_before.lacks_user
