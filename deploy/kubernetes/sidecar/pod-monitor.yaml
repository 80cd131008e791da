apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: my-app-firstlight
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: my-app
  podMetricsEndpoints:
    - port: firstlight
      interval: 15s
