# Generated from scripts/deploy by `npm run generate`.
# Runs after each full sync of the Application that holds it. See docs/gitops.md#argo-cd.
apiVersion: batch/v1
kind: Job
metadata:
  name: restamp-argocd
  namespace: restamp-system
  labels:
    app.kubernetes.io/name: restamp
    app.kubernetes.io/component: argocd
  annotations:
    argocd.argoproj.io/hook: PostSync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 3600
  template:
    metadata:
      labels:
        app.kubernetes.io/name: restamp
        app.kubernetes.io/component: argocd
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
            - --argocd-app=$(ARGOCD_APP)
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
            - name: ARGOCD_APP
              value: my-app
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
