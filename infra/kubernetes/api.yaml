apiVersion: apps/v1
kind: Deployment
metadata: { name: stackhand-api }
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: stackhand, app.kubernetes.io/component: api }
  template:
    metadata:
      labels: { app.kubernetes.io/name: stackhand, app.kubernetes.io/component: api }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: api
          image: stackhand
          args: [serve, --host, 0.0.0.0, --port, "8700"]
          ports: [{ name: http, containerPort: 8700 }]
          envFrom:
            - secretRef: { name: stackhand }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 512Mi }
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
---
apiVersion: v1
kind: Service
metadata: { name: stackhand }
spec:
  selector: { app.kubernetes.io/name: stackhand, app.kubernetes.io/component: api }
  ports: [{ name: http, port: 80, targetPort: http }]
