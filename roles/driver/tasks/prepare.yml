---
# All that can be done while the host serves.
- name: Check what the installers need
  npufleet.ascend.driver:
    state: possible
    package: "{{ __driver_files.driver }}"
    firmware: "{{ __driver_files.firmware }}"
    leaving_owner: "{{ __driver_leaving_owner | default(omit) }}"
    ignore_findings: "{{ __driver_ignored }}"
  register: __driver_before

- name: Get the packages ready
  when: __driver_before.pending | length > 0
  block:
    - name: Copy the packages
      ansible.builtin.copy:
        src: "{{ __driver_files[__driver_part] }}"
        dest: "{{ __driver_before.directory }}/"
        mode: "0600"
        directory_mode: "0755"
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

    - name: Create the driver's group
      ansible.builtin.group:
        name: HwHiAiUser
      when: __driver_before.lacks_user

    - name: Create the driver's user
      ansible.builtin.user:
        name: HwHiAiUser
        group: HwHiAiUser
        shell: /bin/bash
      when: __driver_before.lacks_user
