---
prerun: false
ansible:
  env:
    ANSIBLE_ROLES_PATH: ${MOLECULE_PROJECT_DIRECTORY}/roles
scenario:
  test_sequence: [create, converge, idempotence, verify, destroy]
