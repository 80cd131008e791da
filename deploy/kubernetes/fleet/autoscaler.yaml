apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: firstlight
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: firstlight
  minReplicas: 2
  maxReplicas: 20
  metrics:
    # A busy event loop delays tokens well before it is full.
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 50 }
  behavior:
    scaleDown:
      # A replica that leaves takes what its router has learned with it.
      stabilizationWindowSeconds: 600
