scrape_configs:
  - job_name: cadvisor
    scrape_interval: 5s
    scheme: https
    metrics_path: /metrics/cadvisor
    tls_config:
      cert_file: /etc/kubernetes/pki/apiserver-kubelet-client.crt
      key_file: /etc/kubernetes/pki/apiserver-kubelet-client.key
      insecure_skip_verify: true # the kubelet signs its own certificate, and this is loopback
    static_configs:
      - targets: ["127.0.0.1:10250"]
        labels: {node: node}
