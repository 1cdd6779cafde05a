# A tree with a shard and every kind of mount, for `explain route`.
apiVersion: core.kcp.io/v1alpha1
kind: Shard
metadata:
  name: east
spec:
  baseURL: https://east.example.com:6443
---
apiVersion: core.kcp.io/v1alpha1
kind: LogicalCluster
metadata:
  name: cluster
  annotations:
    kcp.io/cluster: root
---
apiVersion: core.kcp.io/v1alpha1
kind: LogicalCluster
metadata:
  name: cluster
  annotations:
    kcp.io/cluster: 2x7k9q
---
apiVersion: core.kcp.io/v1alpha1
kind: LogicalCluster
metadata:
  name: cluster
  annotations:
    kcp.io/cluster: kvdk2s
    kcp.io/shard: east
---
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata:
  name: org
spec:
  cluster: 2x7k9q
status:
  phase: Ready
---
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata:
  name: team
  annotations:
    kcp.io/cluster: 2x7k9q
spec:
  cluster: kvdk2s
status:
  phase: Ready
---
# A soft link.
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata:
  name: latest
spec:
  URL: /clusters/root:org
  mount:
    type: LogicalCluster
---
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata:
  name: moved
spec:
  URL: https://kcp.example.com/clusters/root:new
  mount:
    type: Redirect
---
# Its URL and phase come from the Edge below.
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata:
  name: edge
spec:
  mount:
    ref:
      apiVersion: example.com/v1
      kind: Edge
      name: lisbon
---
apiVersion: example.com/v1
kind: Edge
metadata:
  name: lisbon
status:
  URL: https://lisbon.example.com
  phase: Ready
---
# Only Pods go to the target.
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata:
  name: compute
spec:
  cluster: 2x7k9q
  URL: https://compute.example.com
  mount:
    resources:
      - group: ""
        resource: pods
