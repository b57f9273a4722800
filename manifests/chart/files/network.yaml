# Generated from scripts/deploy by `npm run generate`.
dnsPorts:
  - protocol: UDP
    port: 53
  - protocol: TCP
    port: 53
