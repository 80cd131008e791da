# One proxy in each of an application's pods. The application keeps its own key.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  # Needs the Prometheus Operator.
  - pod-monitor.yaml

labels:
  - pairs:
      app.kubernetes.io/name: my-app
    includeSelectors: true

images:
  - name: firstlight
    newName: registry.example.com/firstlight
    newTag: 0.1.0
