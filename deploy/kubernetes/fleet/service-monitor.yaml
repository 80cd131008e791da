apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: firstlight
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: firstlight
  endpoints:
    - port: admin
      interval: 15s
