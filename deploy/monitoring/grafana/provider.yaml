apiVersion: 1
providers:
  - name: blasd
    type: file
    options:
      path: /etc/grafana/dashboards
