# Generated from scripts/deploy by `npm run generate`.
# Commits restarts instead of patching them. See docs/git.md#write-back.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
images:
  # Only this variant has git.
  - name: restamp
    newTag: 0.1.0-git
patches:
  - target:
      kind: Deployment|Job
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: RESTAMP_GIT_REPO
          value: ssh://git@git.example.com/platform/fleet.git
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: RESTAMP_GIT_BRANCH
          value: main
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: RESTAMP_GIT_PATH
          value: clusters/production
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: RESTAMP_GIT_SSH_KEY_FILE
          value: /etc/restamp/git/identity
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: RESTAMP_GIT_KNOWN_HOSTS_FILE
          value: /etc/restamp/git/known_hosts
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value:
          name: git
          mountPath: /etc/restamp/git
          readOnly: true
      - op: add
        path: /spec/template/spec/volumes/-
        value:
          name: git
          secret:
            secretName: restamp-git
  - target:
      kind: CronJob
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/env/-
        value:
          name: RESTAMP_GIT_REPO
          value: ssh://git@git.example.com/platform/fleet.git
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/env/-
        value:
          name: RESTAMP_GIT_BRANCH
          value: main
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/env/-
        value:
          name: RESTAMP_GIT_PATH
          value: clusters/production
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/env/-
        value:
          name: RESTAMP_GIT_SSH_KEY_FILE
          value: /etc/restamp/git/identity
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/env/-
        value:
          name: RESTAMP_GIT_KNOWN_HOSTS_FILE
          value: /etc/restamp/git/known_hosts
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/volumeMounts/-
        value:
          name: git
          mountPath: /etc/restamp/git
          readOnly: true
      - op: add
        path: /spec/jobTemplate/spec/template/spec/volumes/-
        value:
          name: git
          secret:
            secretName: restamp-git
