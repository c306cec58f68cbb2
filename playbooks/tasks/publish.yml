---
# Takes `outcomes`, each with a code; or, for a job about one thing, `job_outcome`.
- name: End the job
  vars:
    job_failed: "{{ job_failure_noted | default({}) }}"
    job_results: "{{ outcomes if job_outcome is not defined else [job_outcome | combine(job_failed)] }}"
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
