---
argument_specs:
  main:
    short_description: Apply or remove a set of Flux releases
    description:
      - Releases go in waves that follow C(depends_on), those of one wave together. Removal runs in reverse.
      - Bad input and a cycle are refused before anything is written.
    options:
      flux_stack_releases:
        description: The options of M(gitops.lifecycle.flux_helmrelease), for each release.
        type: list
        required: true
        elements: dict
      flux_stack_common:
        description: Options that all releases share.
        type: dict
        default: {}
      flux_stack_state:
        description: Whether the releases exist.
        type: str
        choices: [present, absent]
        default: present
