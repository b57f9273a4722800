# Generated from scripts/deploy by `npm run generate`.
# One run, now. See docs/install.md#the-cronjob.
apiVersion: batch/v1
kind: Job
metadata:
  name: restamp-on-demand
  namespace: restamp-system
  labels:
    app.kubernetes.io/name: restamp
    app.kubernetes.io/component: on-demand
spec:
  ttlSecondsAfterFinished: 600
  backoffLimit: 0
  activeDeadlineSeconds: 3600
  template:
    metadata:
      labels:
        app.kubernetes.io/name: restamp
        app.kubernetes.io/component: on-demand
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
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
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
