---
# AWX merges artifacts by their top-level key, so each instance has its own.
- name: Publish the outcome as an artifact
  ansible.builtin.set_stats:
    aggregate: false
    data: >-
      {{ {'tenant_' ~ item.code | string | trim | lower | regex_replace('[^a-z0-9]', '_'):
          item | dict2items | selectattr('key', 'in', published) | items2dict} }}
  vars:
    published: [code, changed, failed, skipped, reason, msg, uid, commit, forced, leftovers, retained, blockers]
  loop: "{{ outcomes }}"
  loop_control:
    label: "{{ item.code }}"
