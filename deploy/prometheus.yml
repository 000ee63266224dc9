global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: fagtb
    authorization:
      credentials_file: /run/secrets/metrics_key
    static_configs:
      - targets: [api:8000]
