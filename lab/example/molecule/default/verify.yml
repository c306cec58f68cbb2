---
- name: Verify
  hosts: localhost
  connection: local
  gather_facts: false
  environment: "{{ lookup('gitops.lifecycle.lab') }}"
  vars:
    shop_repo: "{{ lookup('gitops.lifecycle.lab').LAB_CHART_REPO }}"
    shop_cluster: customer
  tasks:
    - name: Hold the shop's volume
      gitops.lifecycle.lab_finalizer:
        kind: PersistentVolumeClaim
        name: shop-data

    - name: Remove the shop
      ansible.builtin.import_role:
        name: shop
      vars: {shop_state: absent, shop_stall_timeout: 5}
      ignore_errors: true  # noqa: ignore-errors

    - name: The role has failed, and says why
      ansible.builtin.assert:
        that: shop_result.reason == 'stalled' and 'shop-data' in shop_result.msg

    - name: Release the volume
      gitops.lifecycle.lab_finalizer:
        kind: PersistentVolumeClaim
        name: shop-data
        state: absent

    - name: Finish the delete
      ansible.builtin.import_role:
        name: shop
      vars: {shop_state: absent}

    - name: Deploy the shop again
      ansible.builtin.import_role:
        name: shop

    - name: Kill its cluster
      gitops.lifecycle.lab_cluster:
        name: customer
        state: dead

    - name: Remove the shop by force
      ansible.builtin.import_role:
        name: shop
      vars: {shop_state: absent, shop_stall_timeout: 5, shop_force: true}

    - name: Its volume is on record as a leftover
      ansible.builtin.assert:
        that: "'shop-data' in shop_result.leftovers | map(attribute='name')"
