{{- $labels := include "stateful.labels" (dict "root" . "component" "web") -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-web
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ .Values.web.replicas }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      containers:
        - name: web
          image: {{ .Values.image | quote }}
          envFrom:
            - secretRef:
                name: {{ .Values.auth.existingSecret | default (print .Release.Name "-auth") }}
          volumeMounts:
            - name: files
              mountPath: /var/lib/app
      volumes:
        - name: files
          persistentVolumeClaim:
            claimName: {{ .Release.Name }}-files
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}-files
  labels: {{- $labels | nindent 4 }}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: {{ .Values.storage }}
