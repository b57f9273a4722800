# The loop, committing restarts to Git. It needs your repository and the Secret restamp-git. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../loop
components:
  - ../../components/git
