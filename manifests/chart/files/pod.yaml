# Generated from scripts/deploy by `npm run generate`.
pod:
  serviceAccountName: restamp
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    seccompProfile:
      type: RuntimeDefault
  volumes:
    - name: tmp
      emptyDir: {}
container:
  name: restamp
  image: restamp:0.1.0
  args: []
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
serving:
  ports:
    - name: http
      containerPort: 9090
  livenessProbe:
    httpGet:
      path: /healthz
      port: http
    timeoutSeconds: 5
    failureThreshold: 6
  readinessProbe:
    httpGet:
      path: /readyz
      port: http
    timeoutSeconds: 5
gitCredentialsPath: /etc/restamp/git
rulesPath: /etc/restamp/rules
