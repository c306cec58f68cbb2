{{- $name := .Release.Name }}
{{- with .Values.auth }}
{{- if .enabled }}
{{- $password := .password | default (randAlphaNum 16) }}
{{- $keys := dict "username" "postgres" "password" $password }}
{{- if .host }}
{{- $_ := set $keys "url" (printf "postgres://app:%s@%s/app" $password .host) }}
{{- $_ := set $keys "address" (printf "%s:5432" .host) }}
{{- end }}
{{- if .adminPassword }}
{{- $_ := set $keys "htpasswd" (htpasswd "admin" .adminPassword) }}
{{- end }}
{{- $field := .field }}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}-auth, annotations: {{ toJson .annotations }} }
{{ $field }}:
  {{- range $key, $text := $keys }}
  {{ $key }}: {{ ternary (b64enc $text) $text (eq $field "data") | quote }}
  {{- end }}
{{- end }}
{{- if .token }}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}-token}
data: {token: {{ randAlphaNum 16 | b64enc | quote }} }
{{- end }}
{{- end }}
