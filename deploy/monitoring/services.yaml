# The monitoring profile. Neither service asks for a password, so their ports stay on loopback.

x-monitoring: &monitoring
  profiles: [monitoring]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  prometheus:
    <<: *monitoring
    image: docker.io/prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus

  grafana:
    <<: *monitoring
    image: docker.io/grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Anyone can look, and there is no account to guess the password of.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/blasd.json
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/blasd.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/blasd.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/blasd.json:ro

volumes:
  prometheus:
