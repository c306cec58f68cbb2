---
# What an earlier job of the workflow has published about this instance.
earlier: "{{ lookup('ansible.builtin.vars', 'tenant_' ~ instance_code | default('') | string | trim | replace('-', '_'), default={}) }}"
earlier_has_stalled: "{{ earlier.reason | default('') in ['stalled', 'leftovers_present'] }}"
earlier_refusal:
  reason: conflict
  msg: The earlier job did not end in a stalled delete, so there is nothing to force.
