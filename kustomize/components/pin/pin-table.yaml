# Generated from scripts/deploy by `npm run generate`.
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
