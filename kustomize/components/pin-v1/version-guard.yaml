# Generated from scripts/deploy by `npm run generate`.
# If you rename Restamp's ServiceAccount, rename it here too.
apiVersion: admissionregistration.k8s.io/v1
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
      expression: request.userInfo.username.matches("^system:serviceaccount:[^:]+:restamp$")
  validations:
    - expression: '[dyn(request.operation == "DELETE" ? oldObject : object)].all(it, it.metadata.name.matches("-restamp-[0-9a-f]{10}$") && it.metadata.?labels["restamp.io/version"].hasValue() && it.?immutable.orValue(false) && it.?type.orValue("Opaque") == "Opaque")'
      reason: Forbidden
      message: Restamp may create and delete only its own versions
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: restamp-versions
  labels:
    app.kubernetes.io/name: restamp
spec:
  policyName: restamp-versions
  validationActions:
    - Deny
