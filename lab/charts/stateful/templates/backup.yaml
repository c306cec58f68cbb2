apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-backup
  labels: {{- include "stateful.labels" (dict "root" . "component" "backup") | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  template:
    metadata:
      annotations:
        lab.example/completes: "true"
    spec:
      restartPolicy: Never
      containers:
        - name: backup
          image: registry.example/db:1.0
