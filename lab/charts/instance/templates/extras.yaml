{{- range $name, $config := .Values.addons }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-addon-{{ $name }}
  labels: {{- include "instance.labels" $ | nindent 4 }}
data:
  CONFIG: {{ toJson $config | quote }}
{{- end }}
{{- range .Values.extraObjects }}
---
{{ toYaml . }}
{{- end }}
