apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-config
  labels: {{- include "instance.labels" . | nindent 4 }}
data:
  SETTINGS: {{ toJson .Values.settings | quote }}
