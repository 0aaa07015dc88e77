---
- name: Reboot
  ansible.builtin.reboot:
    reboot_timeout: "{{ __maintain_turn.reboot_timeout }}"

- name: Note that the host is back
  ansible.builtin.set_fact:
    __maintain_outcome:
      id: "{{ __maintain_turn.id }}"
