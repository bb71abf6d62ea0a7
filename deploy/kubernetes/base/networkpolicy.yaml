# Mutual TLS guards the service. Nothing guards the metrics, so only Prometheus's namespace gets in.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: blasd
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: blasd}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7471}]
    - ports: [{port: 9471}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
