{{- $name := .Release.Name }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}-config}
data: {colour: {{ .Values.colour | quote }}, user: postgres}
{{- if .Values.broken }}
---
apiVersion: v1
kind: Pod
metadata: {name: {{ $name }}-broken, annotations: {lab.example/unready: "true"}}
spec:
  containers: [{name: app, image: registry.example/app}]
{{- end }}
{{- with .Values.hook }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: {{ $name }}-hook, annotations: {argocd.argoproj.io/hook: {{ . }} }}
spec:
  template:
    metadata:
      annotations: {lab.example/completes: "true"}
    spec:
      restartPolicy: Never
      containers: [{name: hook, image: registry.example/app}]
{{- end }}
