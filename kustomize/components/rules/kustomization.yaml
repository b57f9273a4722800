# Generated from scripts/deploy by `npm run generate`.
# Central rules. Edit rules.yaml, or replace the ConfigMap restamp-rules. See docs/rules.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: restamp-rules
    files:
      - rules.yaml
    options:
      disableNameSuffixHash: true
patches:
  - target:
      kind: Deployment|Job
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: RESTAMP_CONFIG
          value: /etc/restamp/rules/rules.yaml
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value:
          name: rules
          mountPath: /etc/restamp/rules
          readOnly: true
      - op: add
        path: /spec/template/spec/volumes/-
        value:
          name: rules
          configMap:
            name: restamp-rules
  - target:
      kind: CronJob
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/env/-
        value:
          name: RESTAMP_CONFIG
          value: /etc/restamp/rules/rules.yaml
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/volumeMounts/-
        value:
          name: rules
          mountPath: /etc/restamp/rules
          readOnly: true
      - op: add
        path: /spec/jobTemplate/spec/template/spec/volumes/-
        value:
          name: rules
          configMap:
            name: restamp-rules
