# For a worker whose stacks manage certificate requests.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: stackhand-worker }
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    # list and watch are for noticing drift at once.
    verbs: [get, create, patch, delete, list, watch]
  # Leave these two out if the target has no approveSigners. Otherwise name the same signers here.
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [example.com/clients]
    verbs: [approve]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: stackhand-worker }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stackhand-worker }
subjects:
  - { kind: ServiceAccount, name: stackhand-worker, namespace: stackhand }
