---
# A job about several instances, or about none, gives `job_outcomes`. One about something else gives `job_name`.
- name: Publish the outcome
  vars:
    job_last: "{{ gitops_lifecycle_result | combine(job_failure_noted | default({})) }}"
    job_failed: "{{ job_last | combine({'failed': true}) if job_last.reason is defined else {} }}"
    job_subject: "{{ {'name': job_name} if job_name is defined else {'code': instance_code | default('')} }}"
    job_results: "{{ job_outcomes | default([job_last | combine(job_failed, job_subject)]) }}"
  block:
    - name: Publish the outcome as an artifact
      ansible.builtin.set_stats:
        aggregate: false
        data: "{{ job_results | gitops.lifecycle.artifacts(job_failed) }}"
      when: job_failed | length > 0 or job_results | selectattr('code', 'defined') | list | length > 0

    - name: Summary{{ ' of what a real run would do' if ansible_check_mode else '' }}
      gitops.lifecycle.report:
        lines: "{{ job_results | gitops.lifecycle.summary(job_failed) }}"
      when: job_results | length > 0 or job_failed | length > 0
