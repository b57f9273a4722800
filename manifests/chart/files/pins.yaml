# Generated from scripts/deploy by `npm run generate`.
definition:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: pintables.restamp.io
    labels:
      app.kubernetes.io/name: restamp
  spec:
    group: restamp.io
    scope: Namespaced
    names:
      kind: PinTable
      plural: pintables
    versions:
      - name: v1
        served: true
        storage: true
        schema:
          openAPIV3Schema:
            description: The versions of config that the pods of one namespace get. Restamp writes it.
            type: object
            properties:
              revisions:
                description: For each revision of a workload, the version that stands in for each source.
                type: object
                x-kubernetes-map-type: atomic
                additionalProperties:
                  type: object
                  additionalProperties:
                    type: string
              keeper:
                description: The pins hold while this ServiceAccount may update them.
                type: string
              workloads:
                description: Since when each workload has its pins, and why.
                type: object
                x-kubernetes-map-type: atomic
                additionalProperties:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              sources:
                description: The versions of each source, oldest first.
                type: object
                x-kubernetes-map-type: atomic
                additionalProperties:
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
policy:
  - apiVersion: ""
    kind: MutatingAdmissionPolicy
    metadata:
      name: restamp-pins
      labels:
        app.kubernetes.io/name: restamp
    spec:
      paramKind:
        apiVersion: restamp.io/v1
        kind: PinTable
      failurePolicy: Ignore
      reinvocationPolicy: Never
      matchConstraints:
        resourceRules:
          - apiGroups: [""]
            apiVersions:
              - v1
            operations:
              - CREATE
            resources: [pods]
      variables:
        # The key of the pod's revision
        - name: revisions
          expression: 'object.metadata.?ownerReferences.orValue([]).map(o, o.uid + "/" + (o.kind == "ReplicaSet" ? "" : object.metadata.?labels["controller-revision-hash"].orValue("")))'
        # The name of a ReplicaSet or a Job is its owner's and a suffix
        - name: workload
          expression: 'object.metadata.?ownerReferences.orValue([]).map(o, o.kind + "/" + (o.name.matches(o.kind == "Job" ? "-[0-9]+$" : "-") && o.kind in ["ReplicaSet", "Job"] ? o.name.substring(0, o.name.lastIndexOf("-")) : o.name)).join("")'
        # Until its revision has a name, a restart is known by its token. A CronJob's runs have none
        - name: tokens
          expression: '[object.metadata.?annotations["restamp.io/restart"].orValue(""), object.metadata.?annotations["restamp.io/git-restart"].orValue("")] + object.spec.containers.map(c, c.?env.orValue([]).filter(e, e.name == "RESTAMP_RESTART").map(e, e.?value.orValue("")).join("")) + [""]'
        # A revision with no pin gets the live sources
        - name: keys
          expression: (variables.revisions + variables.tokens.map(t, variables.workload + "/" + object.spec.containers[0].?image.orValue("") + "/" + t)).filter(k, params.?revisions[k].hasValue())
        # Pins that nobody can move any more must not hold
        - name: isKept
          expression: '!params.?keeper.hasValue() || authorizer.serviceAccount(params.keeper.split(":")[2], params.keeper.split(":")[3]).group("restamp.io").resource("pintables").namespace(request.namespace).check("update").allowed()'
        # The version for each source
        - name: pins
          expression: params.revisions[variables.keys[0]]
        # Each reference, as path=Kind/name
        - name: containers
          expression: 'object.spec.?containers.orValue([]).transformList(i, c, c.?envFrom.orValue([]).transformList(j, e, (e.?configMapRef.name.hasValue() ? "/spec/containers/%d/envFrom/%d/configMapRef/name=ConfigMap/%s ".format([i, j, e.?configMapRef.name.value()]) : "") + (e.?secretRef.name.hasValue() ? "/spec/containers/%d/envFrom/%d/secretRef/name=Secret/%s ".format([i, j, e.?secretRef.name.value()]) : "")).join("") + c.?env.orValue([]).transformList(j, e, (e.?valueFrom.configMapKeyRef.name.hasValue() ? "/spec/containers/%d/env/%d/valueFrom/configMapKeyRef/name=ConfigMap/%s ".format([i, j, e.?valueFrom.configMapKeyRef.name.value()]) : "") + (e.?valueFrom.secretKeyRef.name.hasValue() ? "/spec/containers/%d/env/%d/valueFrom/secretKeyRef/name=Secret/%s ".format([i, j, e.?valueFrom.secretKeyRef.name.value()]) : "")).join("")).join("")'
        # The same in init containers
        - name: initContainers
          expression: 'object.spec.?initContainers.orValue([]).transformList(i, c, c.?envFrom.orValue([]).transformList(j, e, (e.?configMapRef.name.hasValue() ? "/spec/initContainers/%d/envFrom/%d/configMapRef/name=ConfigMap/%s ".format([i, j, e.?configMapRef.name.value()]) : "") + (e.?secretRef.name.hasValue() ? "/spec/initContainers/%d/envFrom/%d/secretRef/name=Secret/%s ".format([i, j, e.?secretRef.name.value()]) : "")).join("") + c.?env.orValue([]).transformList(j, e, (e.?valueFrom.configMapKeyRef.name.hasValue() ? "/spec/initContainers/%d/env/%d/valueFrom/configMapKeyRef/name=ConfigMap/%s ".format([i, j, e.?valueFrom.configMapKeyRef.name.value()]) : "") + (e.?valueFrom.secretKeyRef.name.hasValue() ? "/spec/initContainers/%d/env/%d/valueFrom/secretKeyRef/name=Secret/%s ".format([i, j, e.?valueFrom.secretKeyRef.name.value()]) : "")).join("")).join("")'
        # The same in volumes
        - name: volumes
          expression: 'object.spec.?volumes.orValue([]).transformList(i, v, (v.?configMap.name.hasValue() ? "/spec/volumes/%d/configMap/name=ConfigMap/%s ".format([i, v.?configMap.name.value()]) : "") + (v.?secret.secretName.hasValue() ? "/spec/volumes/%d/secret/secretName=Secret/%s ".format([i, v.?secret.secretName.value()]) : "") + v.?projected.sources.orValue([]).transformList(j, s, (s.?configMap.name.hasValue() ? "/spec/volumes/%d/projected/sources/%d/configMap/name=ConfigMap/%s ".format([i, j, s.?configMap.name.value()]) : "") + (s.?secret.name.hasValue() ? "/spec/volumes/%d/projected/sources/%d/secret/name=Secret/%s ".format([i, j, s.?secret.name.value()]) : "")).join("")).join("")'
      mutations:
        - patchType: JSONPatch
          jsonPatch:
            expression: 'size(variables.keys) == 0 || !variables.isKept ? [] : (variables.containers + variables.initContainers + variables.volumes).split(" ").map(r, r.split("=")).filter(r, size(r) == 2 && r[1] in variables.pins && variables.pins[r[1]].startsWith(r[1].split("/")[1] + "-restamp-")).map(r, JSONPatch{op: "replace", path: r[0], value: variables.pins[r[1]]})'
  - apiVersion: ""
    kind: MutatingAdmissionPolicyBinding
    metadata:
      name: restamp-pins
      labels:
        app.kubernetes.io/name: restamp
    spec:
      policyName: restamp-pins
      paramRef:
        name: restamp
        parameterNotFoundAction: Allow
guard:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: restamp-versions
      labels:
        app.kubernetes.io/name: restamp
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
          - apiGroups: [""]
            apiVersions:
              - v1
            operations:
              - CREATE
              - DELETE
            resources: [configmaps, secrets]
      matchConditions:
        - name: restamp
          expression: ""
      validations:
        - expression: '[dyn(request.operation == "DELETE" ? oldObject : object)].all(it, it.metadata.name.matches("-restamp-[0-9a-f]{10}$") && it.metadata.?labels["restamp.io/version"].hasValue() && it.?immutable.orValue(false) && it.?type.orValue("Opaque") == "Opaque")'
          reason: Forbidden
          message: Restamp may create and delete only its own versions
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: restamp-versions
      labels:
        app.kubernetes.io/name: restamp
    spec:
      policyName: restamp-versions
      validationActions:
        - Deny
