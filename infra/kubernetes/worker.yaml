apiVersion: v1
kind: ServiceAccount
metadata: { name: stackhand-worker }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: stackhand-worker }
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: stackhand, app.kubernetes.io/component: worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: stackhand, app.kubernetes.io/component: worker }
    spec:
      serviceAccountName: stackhand-worker
      # Twice limits.shutdown, so that it can finish its changes or hand them back.
      terminationGracePeriodSeconds: 30
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: stackhand
          args: [worker, --host, 0.0.0.0, --port, "8700"]
          ports: [{ name: http, containerPort: 8700 }]
          envFrom:
            - secretRef: { name: stackhand }
            - secretRef: { name: stackhand-worker }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/stackhand, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: stackhand } }
        - { name: tmp, emptyDir: {} }
