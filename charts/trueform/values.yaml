image:
  # No registry has the image yet: build it from the Dockerfile, and push it to yours.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
imagePullSecrets: []

# The namespaces to serve. By default, the release's own.
# Whoever may create a RootModule in one of them can run code with the controller's rights in all of them.
namespaces: []

replicas: 2
# How many root modules each replica runs at once.
concurrency: 10
leaseDurationSeconds: 60
# How long the changes under way may take once a replica is told to stop.
shutdownTimeoutSeconds: 240

# The controller's environment variables, as in a container's `env`. No run sees them unless `passEnv` names them.
env: []
passEnv: []

serviceAccountAnnotations: {}
podAnnotations: {}
podLabels: {}
resources:
  requests: {cpu: 500m, memory: 1Gi}
volumes: []
volumeMounts: []
nodeSelector: {}
tolerations: []
affinity: {}
