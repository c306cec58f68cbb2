---
flux_stack_shared: "{{ flux_stack_common | combine({'state': flux_stack_state}) }}"
flux_stack_waves: >-
  {{ [flux_stack_shared] | product(flux_stack_releases) | map('combine') | list | gitops.lifecycle.release_waves }}
