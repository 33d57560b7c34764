{{- define "trueform.labels" -}}
app.kubernetes.io/name: trueform
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "trueform.namespaces" -}}
{{ .Values.namespaces | default (list .Release.Namespace) | uniq | toJson }}
{{- end }}
