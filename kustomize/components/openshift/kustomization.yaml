# Generated from scripts/deploy by `npm run generate`.
# Needed wherever the cluster serves DeploymentConfigs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: ClusterRole|Role
      name: restamp
    patch: |
      # Stamp and restart DeploymentConfigs
      - op: add
        path: /rules/-
        value:
          apiGroups: [apps.openshift.io]
          resources: [deploymentconfigs]
          verbs: [get, list, watch, patch]
      # Roll out one that has no ConfigChange trigger
      - op: add
        path: /rules/-
        value:
          apiGroups: [apps.openshift.io]
          resources: [deploymentconfigs/instantiate]
          verbs: [create]
      # Find a DeploymentConfig's revisions
      - op: add
        path: /rules/-
        value:
          apiGroups: [""]
          resources: [replicationcontrollers]
          verbs: [list]
