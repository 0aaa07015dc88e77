---
- name: Work through the waves
  ansible.builtin.include_tasks: wave.yml
  loop: "{{ __serve_waves | default(lookup('npufleet.ascend.work', 'work.wave_indexes')) }}"
  loop_control:
    loop_var: __serve_index
    label: wave {{ __serve_index + 1 }}
  vars:
    __serve_wave: work.waves.{{ __serve_index }}
