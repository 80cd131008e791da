apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: firstlight
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: firstlight
