replicas: 1
vpc: ""
