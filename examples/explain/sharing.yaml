# root:team, where bob may enter and read ConfigMaps. `apiserver -f` reads this file too.
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata: {name: team}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: guests, annotations: {kcp.io/cluster: "root:team"}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kcp:workspace:access"}
subjects: [{kind: User, name: bob}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader, annotations: {kcp.io/cluster: "root:team"}}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: readers, annotations: {kcp.io/cluster: "root:team"}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: User, name: bob}, {kind: Group, name: auditors}]
