---
- name: Go through the releases in waves
  ansible.builtin.include_tasks: wave.yml
  loop: "{{ range(flux_stack_waves | length) | list }}"
  loop_control:
    loop_var: flux_stack_step
  vars:
    flux_stack_wave: "{{ flux_stack_waves[flux_stack_step if flux_stack_state == 'present' else -1 - flux_stack_step] }}"
