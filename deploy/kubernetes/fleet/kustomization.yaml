# A fleet of replicas behind one Service. Applications use http://firstlight:7380/v1.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - autoscaler.yaml
  # Needs the Prometheus Operator. Without it, remove this line and scrape each pod's admin port.
  - service-monitor.yaml

labels:
  - pairs:
      app.kubernetes.io/name: firstlight
    includeSelectors: true

# Its name carries a hash, so a changed file rolls the pods.
configMapGenerator:
  - name: firstlight
    files: [firstlight.toml]

images:
  - name: firstlight
    newName: registry.example.com/firstlight
    newTag: 0.1.0
