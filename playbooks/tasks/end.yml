---
# Ansible prints the whole result of a task that fails. So in a play that has `gitops_lifecycle_result`, a module of
# ours only returns its `reason`. The play skips its later steps, and this file fails the job and tells why.
- name: End the job
  block:
    - name: Fail the job if a step has failed
      ansible.builtin.fail:
        msg: The summary below says why.
      when: job_failure_noted is defined or gitops_lifecycle_result.reason is defined
  always:
    - name: Publish the outcome
      ansible.builtin.import_tasks: publish.yml
