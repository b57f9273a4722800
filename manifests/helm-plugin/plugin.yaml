# Generated from scripts/deploy by `npm run generate`.
# A post-renderer for Helm 4, which takes only plugins. It runs the `restamp` on PATH.
apiVersion: v1
type: postrenderer/v1
name: restamp
version: 0.1.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: restamp
      args:
        - stamp
        - "-"
