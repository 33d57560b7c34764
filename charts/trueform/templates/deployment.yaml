apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trueform.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "trueform.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "trueform.labels" . | fromYaml) .Values.podLabels | toJson }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      # After the timeout, providers get 30 s to stop, and then the state and the status are written.
      terminationGracePeriodSeconds: {{ add .Values.shutdownTimeoutSeconds 60 }}
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      securityContext:
        runAsNonRoot: true
        # The image's user "nobody", since ssh refuses to run as one that has no name.
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      # So that a process other than the controller is the first, and reaps what provisioners leave behind.
      shareProcessNamespace: true
      containers:
        - name: controller
          image: "{{ required "Set image.repository to where you have pushed the image." .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args:
            - controller
            - -listen=0.0.0.0:8080
            - -work-dir=/var/lib/trueform
            - -concurrency={{ int .Values.concurrency }}
            - -lease-duration={{ int .Values.leaseDurationSeconds }}s
            - -shutdown-timeout={{ int .Values.shutdownTimeoutSeconds }}s
            {{- range include "trueform.namespaces" . | fromJsonArray }}
            - {{ printf "-namespace=%v" . | quote }}
            {{- end }}
            {{- range .Values.passEnv }}
            - {{ printf "-pass-env=%v" . | quote }}
            {{- end }}
          env: {{ toJson .Values.env }}
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            # A restart in the middle of an apply costs more than waiting does.
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 10
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: work, mountPath: /var/lib/trueform}
            - {name: tmp, mountPath: /tmp}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: work, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
