apiVersion: apps/v1
kind: Deployment
metadata:
  name: firstlight
spec:
  # No replicas: the autoscaler owns that number.
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 25%
  template:
    spec:
      # The pre-stop pause (10 s), drain_timeout (300 s), and time to flush records.
      terminationGracePeriodSeconds: 320
      automountServiceAccountToken: false
      # Otherwise a Service named firstlight would set FIRSTLIGHT_* variables of its own.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: firstlight
      containers:
        - name: firstlight
          image: firstlight
          args: [serve, --config=/etc/firstlight/firstlight.toml, --workers=2]
          envFrom:
            - secretRef:
                name: firstlight-keys
          ports:
            - name: proxy
              containerPort: 7380
            - name: admin
              containerPort: 7381
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 2
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            timeoutSeconds: 5
          lifecycle:
            # Keeps accepting until every load balancer has heard that the pod is leaving. Kubernetes 1.30 or later.
            preStop:
              sleep: { seconds: 10 }
          resources:
            # No CPU limit: throttling would delay tokens, and be recorded as the upstream's slowness.
            requests: { cpu: "2", memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: config, mountPath: /etc/firstlight, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - name: config
          configMap:
            name: firstlight
        - name: data
          emptyDir: { sizeLimit: 1Gi }
