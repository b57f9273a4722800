# Generated from scripts/deploy by `npm run generate`.
# Add the port of a Pushgateway, a proxy or Git over SSH.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: restamp
  labels:
    app.kubernetes.io/name: restamp
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: restamp
  policyTypes:
    - Ingress
    - Egress
  ingress:
    # Metrics and probes
    - ports:
        - port: http
  egress:
    # DNS
    - ports:
        - protocol: UDP
          port: 53
        - protocol: TCP
          port: 53
    # The API server, webhooks and Git over HTTPS
    - ports:
        - port: 443
        - port: 6443
