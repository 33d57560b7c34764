apiVersion: v2
name: trueform
description: A controller that keeps root modules as they are declared.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
