apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rootmodules.trueform.dev
spec:
  group: trueform.dev
  scope: Namespaced
  names: {kind: RootModule, listKind: RootModuleList, plural: rootmodules, singular: rootmodule}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Mode, type: string, jsonPath: .spec.mode}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Plan, type: string, jsonPath: .status.plan.id}
        - {name: Changes, type: string, jsonPath: .status.plan.summary}
        - {name: Last run, type: date, jsonPath: .status.lastRun.time}
        - {name: Revision, type: string, jsonPath: .status.revision, priority: 1}
        - {name: Replica, type: string, jsonPath: .status.lastRun.replica, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: A root module that trueform checks at intervals, and may apply.
          required: [spec]
          x-kubernetes-validations:
            - rule: "!has(self.spec.dependsOn) || self.spec.dependsOn.all(it, it.name != self.metadata.name)"
              message: a root module cannot depend on itself
            - rule: self.metadata.name.size() <= 200
              message: the name may have 200 characters, since those of its events are longer
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [source]
              x-kubernetes-validations:
                - rule: "self.mode != 'Observe' || self.deletionPolicy != 'Destroy'"
                  message: "the mode Observe changes nothing, so it cannot go with deletionPolicy: Destroy"
              properties:
                source:
                  type: object
                  description: Where the configuration is.
                  x-kubernetes-validations:
                    - {rule: has(self.git) != has(self.configMap), message: give either git or configMap}
                  properties:
                    git:
                      type: object
                      required: [url]
                      properties:
                        url:
                          type: string
                          description: The repository, without a query.
                          maxLength: 2048
                          pattern: '^(https?://|ssh://|git://|file://|git@)[^\s?#]+$'
                        ref:
                          type: string
                          description: A branch, a tag or a commit. By default, the repository's default branch.
                          maxLength: 255
                          pattern: '^[^-\s:*?\[][^\s:*?\[]*$'
                        path:
                          type: string
                          description: The root module's directory in the repository. By default, its top.
                          maxLength: 1024
                          x-kubernetes-validations:
                            - rule: "!self.matches('^/|(^|/)[.][.](/|$)')"
                              message: the path must be relative, and without ..
                        secretRef: &reference
                          type: object
                          required: [name]
                          properties:
                            name: &name
                              type: string
                              description: The name of an object in this namespace.
                              maxLength: 253
                              pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'
                    configMap: *reference
                mode:
                  type: string
                  description: Observe only reports. Approve applies the plan that approvedPlan names. Auto applies by itself.
                  enum: [Observe, Approve, Auto]
                  default: Observe
                approvedPlan:
                  type: string
                  description: The id from status.plan.id, to apply what that plan shows and no more.
                  maxLength: 64
                allowDestroy:
                  type: boolean
                  description: In Auto, whether destroys and replacements are applied without approval.
                deletionPolicy:
                  type: string
                  description: Whether deleting this resource leaves the infrastructure, or destroys it without further approval.
                  enum: [Orphan, Destroy]
                  default: Orphan
                suspend:
                  type: boolean
                  description: Whether to start no run.
                interval:
                  type: string
                  description: The time from the end of one run to the next, such as 30s or 1h30m.
                  default: 10m
                  maxLength: 32
                  pattern: &duration '^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$'
                  x-kubernetes-validations: &positive
                    - {rule: "self.matches('[1-9]')", message: it must be at least 1s}
                timeout:
                  type: string
                  description: How long a run may take before it is stopped.
                  default: 1h
                  maxLength: 32
                  pattern: *duration
                  x-kubernetes-validations: *positive
                workspace:
                  type: string
                  description: The workspace whose state is used.
                  default: default
                  maxLength: 63
                  pattern: '^[A-Za-z0-9]([-_A-Za-z0-9]*[A-Za-z0-9])?$'
                variables: &assignments
                  type: array
                  description: Each has a name, and either a value or the key of a Secret.
                  maxItems: 500
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string, minLength: 1, maxLength: 253}
                      value: {x-kubernetes-preserve-unknown-fields: true}
                      valueFrom:
                        type: object
                        required: [secretKeyRef]
                        properties:
                          secretKeyRef:
                            type: object
                            required: [name, key]
                            properties:
                              name: *name
                              key: {type: string, minLength: 1, maxLength: 253}
                backendConfig: *assignments
                env: *assignments
                envFrom:
                  type: array
                  description: Secrets whose keys all become environment variables. Later ones win, and env wins over all.
                  maxItems: 50
                  items:
                    type: object
                    required: [secretRef]
                    properties:
                      secretRef: *reference
                      prefix: {type: string, maxLength: 253}
                dependsOn:
                  type: array
                  description: Root modules that must be ready before this one is applied. A change of their outputs wakes it.
                  maxItems: 100
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items: *reference
                outputsSecret: *reference
                acceptState:
                  type: string
                  description: The id that the reason StateChanged names, to go on with a state that is not the known one.
                  maxLength: 64
            status:
              type: object
              default: {observedGeneration: 0}
              properties:
                observedGeneration: {type: integer, format: int64}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
                revision:
                  type: string
                  description: The commit, or the version of the ConfigMap, that was last run.
                plan:
                  type: object
                  description: The changes that have not been applied.
                  properties:
                    id: {type: string, description: For spec.approvedPlan. Only a plan that can be approved has one.}
                    summary: {type: string}
                    changes: {type: array, items: {type: string}}
                    secretName: {type: string, description: The Secret with the whole plan.}
                lastAppliedPlan: {type: string}
                state:
                  type: object
                  description: The state as it was last read.
                  properties:
                    location: {type: string}
                    secretSuffix: {type: string, description: For a backend block that leads to the controller's state.}
                    id: {type: string, description: A digest of its lineage.}
                    serial: {type: integer, format: int64, minimum: 0}
                    empty: {type: boolean}
                outputsDigest: {type: string, description: It changes when an output does.}
                installedDigest: {type: string, description: "Of the root module's directory, its modules and its lock file."}
                lastRun:
                  type: object
                  required: [time]
                  properties:
                    time: {type: string, format: date-time, description: When it ended.}
                    replica: {type: string}
                    request: {type: string, description: The annotation trueform.dev/request that it answered.}
                    inputs: {type: string, description: A digest of the versions of all that wakes this resource.}
                    failures: {type: integer, format: int32, minimum: 0, description: How many runs in a row have failed.}
                nextRunTime: {type: string, format: date-time}
