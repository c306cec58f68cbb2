apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "instance.labels" . | nindent 4 }}
  annotations: {lab.example/chart: {{ .Chart.Version | quote }}}
spec:
  selector: {{- include "instance.labels" . | nindent 4 }}
  ports:
    - name: http
      port: 80
      targetPort: http
