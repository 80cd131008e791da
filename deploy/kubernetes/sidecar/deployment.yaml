apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-app
spec:
  template:
    spec:
      # The application's own drain. The proxy is stopped only after it.
      terminationGracePeriodSeconds: 120
      # Otherwise a Service named firstlight would set FIRSTLIGHT_* variables of its own.
      enableServiceLinks: false
      initContainers:
        # restartPolicy makes it a sidecar: ready before the application starts. Kubernetes 1.29 or later.
        - name: firstlight
          restartPolicy: Always
          image: firstlight
          args: [serve, --upstream=https://api.example.com/v1, --workers=1, --no-history]
          env:
            # Only this pod can reach the proxy. The admin port stays open to probes and Prometheus.
            - { name: FIRSTLIGHT_LISTEN, value: "127.0.0.1:7380" }
          ports:
            - name: firstlight
              containerPort: 7381
          startupProbe:
            httpGet: { path: /readyz, port: 7381 }
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: 7381 }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 64Mi }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      containers:
        - name: my-app
          image: registry.example.com/my-app:1.0.0
          env:
            - { name: OPENAI_BASE_URL, value: "http://127.0.0.1:7380/v1" }
