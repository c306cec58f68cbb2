{{- $name := .Release.Name }}
{{- $claim := "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}" }}
{{- if .Values.files.enabled }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ $name }}-files, annotations: {{ toJson .Values.files.annotations }} }
spec: {{ $claim }}
{{- end }}
{{- with .Values.db }}
{{- if .enabled }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ $name }}-{{ .name }}, annotations: {{ toJson .annotations }} }
spec:
  serviceName: none
  replicas: {{ .replicas }}
  {{- with .retention }}
  persistentVolumeClaimRetentionPolicy: {{ toJson . }}
  {{- end }}
  selector:
    matchLabels: {app.kubernetes.io/instance: {{ $name }}, part: {{ .name }} }
  template:
    metadata:
      labels: {app.kubernetes.io/instance: {{ $name }}, part: {{ .name }} }
    spec:
      containers: [{name: db, image: registry.example/db}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {{ $claim }}
{{- end }}
{{- end }}
{{- if .Values.operator }}
---
apiVersion: lab.example/v1alpha1
kind: Widget
metadata: {name: {{ $name }} }
{{- end }}
{{- if .Values.namespace }}
---
apiVersion: v1
kind: Namespace
metadata: {name: {{ .Release.Namespace }} }
{{- end }}
