apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata: {name: org}
---
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata: {name: team, annotations: {kcp.io/cluster: "root:org"}}
---
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata: {name: top, annotations: {kcp.io/cluster: "root:org"}}
spec: {URL: /clusters/root, mount: {type: LogicalCluster}}
---
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata: {name: old}
spec: {URL: "/clusters/root:org", mount: {type: Redirect}}
---
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata: {name: edge}
spec: {mount: {ref: {apiVersion: mounts.example.com/v1alpha1, kind: MountTarget, name: gone}}}
---
apiVersion: apis.kcp.io/v1alpha2
kind: APIExport
metadata: {name: settings}
spec: {resources: [{name: configmaps}]}
---
apiVersion: apis.kcp.io/v1alpha2
kind: APIBinding
metadata: {name: settings, annotations: {kcp.io/cluster: "root:org"}}
spec: {reference: {export: {path: root, name: settings}}}
