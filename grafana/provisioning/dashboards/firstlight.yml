apiVersion: 1
providers:
  - name: firstlight
    folder: firstlight
    type: file
    options:
      # Mount grafana/dashboards here.
      path: /var/lib/grafana/dashboards/firstlight
