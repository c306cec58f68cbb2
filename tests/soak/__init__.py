"""Random operations, kills and faults from separate processes, judged from the Kubernetes and Gitea side."""
