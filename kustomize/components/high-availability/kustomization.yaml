# Two replicas of the loop, on two nodes where possible. Set `namespace` in the kustomization that uses it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../../manifests/disruption-budget
patches:
  - target:
      kind: Deployment
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: replace
        path: /spec/replicas
        value: 2
      - op: add
        path: /spec/template/spec/topologySpreadConstraints
        value:
          - maxSkew: 1
            topologyKey: kubernetes.io/hostname
            whenUnsatisfiable: ScheduleAnyway
            labelSelector:
              matchLabels:
                app.kubernetes.io/name: restamp
                app.kubernetes.io/component: loop
