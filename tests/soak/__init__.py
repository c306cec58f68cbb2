"""Random operations, hand edits, kills and faults among neighbours, judged from the Kubernetes and Gitea side."""
