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
  ansible.builtin.include_tasks: packages.yml
  when: __driver_before.pending | length > 0
