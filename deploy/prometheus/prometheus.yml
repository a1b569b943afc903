global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: bidshade
    static_configs:
      # One target for each replica. Never scrape through a load balancer.
      - targets: ["bidshade:8000"]
