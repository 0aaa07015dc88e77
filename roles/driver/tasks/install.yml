---
- name: Run the installers
  npufleet.ascend.driver:
    state: installed
    package: "{{ __driver_files.driver }}"
    firmware: "{{ __driver_files.firmware }}"
    ignore_findings: "{{ __driver_ignored }}"
  register: __driver_installed

- name: Reboot
  ansible.builtin.reboot:
    reboot_timeout: "{{ ascend_reboot_timeout | default(1800, true) }}"
  when: __driver_installed.reboot_required

- name: Wait until the chips run the new versions
  npufleet.ascend.driver:
    state: running
    package: "{{ __driver_files.driver }}"
    firmware: "{{ __driver_files.firmware }}"
  when: not ansible_check_mode
