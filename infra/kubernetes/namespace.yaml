apiVersion: v1
kind: Namespace
metadata:
  name: stackhand
  labels:
    pod-security.kubernetes.io/enforce: restricted
