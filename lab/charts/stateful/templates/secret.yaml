{{- if not .Values.auth.existingSecret }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-auth
  labels: {{- include "stateful.labels" (dict "root" . "component" "db") | nindent 4 }}
data:
  username: {{ .Values.auth.username | b64enc | quote }}
  password: {{ .Values.auth.password | default (randAlphaNum 16) | b64enc | quote }}
{{- end }}
