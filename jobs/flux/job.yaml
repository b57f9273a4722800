# Generated from scripts/deploy by `npm run generate`.
# Flux creates a Job again once it is gone, hence the short TTL. See docs/gitops.md#flux.
apiVersion: batch/v1
kind: Job
metadata:
  name: restamp-flux
  namespace: restamp-system
  labels:
    app.kubernetes.io/name: restamp
    app.kubernetes.io/component: flux
  annotations:
    kustomize.toolkit.fluxcd.io/force: enabled
spec:
  ttlSecondsAfterFinished: 60
  backoffLimit: 0
  activeDeadlineSeconds: 3600
  template:
    metadata:
      labels:
        app.kubernetes.io/name: restamp
        app.kubernetes.io/component: flux
    spec:
      restartPolicy: Never
      serviceAccountName: restamp
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      volumes:
        - name: tmp
          emptyDir: {}
      containers:
        - name: restamp
          image: restamp:0.1.0
          args:
            - reconcile
            - --wait
            - --timeout=10m
            - --flux-kustomization=$(FLUX_KUSTOMIZATION)
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            # Name your application here.
            - name: FLUX_KUSTOMIZATION
              value: flux-system/my-app
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          volumeMounts:
            - name: tmp
              mountPath: /tmp
