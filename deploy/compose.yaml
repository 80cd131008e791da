# The demo with Prometheus and Grafana. It needs no keys, and publishes to loopback only.
#
#   docker compose -f deploy/compose.yaml up --build
#
# Grafana is at http://127.0.0.1:3000, and the live page at http://127.0.0.1:7381.
name: firstlight

services:
  firstlight:
    build: ..
    image: firstlight:0.1.0
    # For your own traffic: [serve, --upstream, "https://...", --open-admin]
    command: [demo, --open-admin]
    ports:
      - 127.0.0.1:7380:7380
      - 127.0.0.1:7381:7381
    volumes:
      - history:/data
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    # A little more than the default drain_timeout.
    stop_grace_period: 5m15s

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ../grafana/prometheus:/etc/prometheus:ro
      - metrics:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    depends_on: [prometheus]
    ports:
      - 127.0.0.1:3000:3000
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/firstlight/overview.json
    volumes:
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboards:/var/lib/grafana/dashboards/firstlight:ro

volumes:
  history:
  metrics:
