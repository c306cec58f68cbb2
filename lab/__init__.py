"""Real Kubernetes, Argo CD and Gitea servers as plain processes on loopback."""
