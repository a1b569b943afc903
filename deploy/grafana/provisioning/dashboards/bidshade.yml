apiVersion: 1
providers:
  - name: bidshade
    type: file
    options:
      path: /etc/grafana/dashboards
