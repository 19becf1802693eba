# The token is from "stackhand token create prometheus --role viewer".
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: stackhand
    scheme: https
    authorization: { credentials_file: stackhand.token }
    static_configs:
      - targets: [stackhand.example.com]
