---
flux_stack_state: present
flux_stack_common: {}
