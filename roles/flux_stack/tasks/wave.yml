---
# The loops count, so that no release's values are printed as an item.
- name: Handle one wave
  module_defaults:
    gitops.lifecycle.flux_helmrelease: "{{ flux_stack_wave[flux_stack_index | default(0)] }}"
  block:
    - name: Start all releases of the wave together
      gitops.lifecycle.flux_helmrelease:
        wait: false
        # In check mode the earlier waves have not really gone.
        ignore_dependants: "{{ ansible_check_mode or flux_stack_wave[flux_stack_index].ignore_dependants | default(false) }}"
      loop: "{{ range(flux_stack_wave | length) | list }}"
      loop_control:
        loop_var: flux_stack_index
        label: "{{ flux_stack_wave[flux_stack_index].name | default(flux_stack_index) }}"

    - name: Wait for each of them
      gitops.lifecycle.flux_helmrelease:
      loop: "{{ range(flux_stack_wave | length) | list }}"
      loop_control:
        loop_var: flux_stack_index
        label: "{{ flux_stack_wave[flux_stack_index].name | default(flux_stack_index) }}"
      when: not ansible_check_mode
