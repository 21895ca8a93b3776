# The file "token" beside this one holds a token of the role viewer.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: yardmaster
    authorization: { credentials_file: token }
    # Every node, and not the load balancer. These are the nodes of "yardmaster start".
    static_configs:
      - targets: ['127.0.0.1:8080', '127.0.0.1:8081', '127.0.0.1:8082']
