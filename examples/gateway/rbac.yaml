# All that the gateway's own user needs. Bind it, and add a rule for each other kind that mounts name.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kcp-gateway
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [tenancy.kcp.io], resources: [workspaces], verbs: [list, watch]}
  - {apiGroups: [core.kcp.io], resources: [shards], verbs: [list, watch]}
  - {apiGroups: [clusterregistry.k8s.io], resources: [clusters], verbs: [list, watch]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
# Bound in a namespace, it lets a user enter that logical cluster and use the mounts in it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kcp-workspace-user
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [tenancy.kcp.io], resources: [workspaces], verbs: [get, list]}
