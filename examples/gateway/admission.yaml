# A mount reveals a registry Cluster's address and uses it, so its author must be able to read it.
# The gateway never sees who wrote a Workspace, so the API server checks this.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kcp-mounted-clusters
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [tenancy.kcp.io]
        apiVersions: ["*"]
        resources: [workspaces]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: mounts-a-cluster
      expression: >-
        object.?spec.?mount.?ref.?apiVersion.orValue('').startsWith('clusterregistry.k8s.io/')
    - name: changes-the-spec
      expression: oldObject == null || !has(oldObject.spec) || oldObject.?spec != object.?spec
  validations:
    - expression: >-
        authorizer.group('clusterregistry.k8s.io').resource('clusters').namespace(request.namespace)
        .name(object.spec.mount.ref.name).check('get').allowed()
      reason: Forbidden
      message: spec.mount.ref names a Cluster that you may not get
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kcp-mounted-clusters
spec:
  policyName: kcp-mounted-clusters
  validationActions: [Deny]
