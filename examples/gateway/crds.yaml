# What the gateway watches on a plain Kubernetes cluster. Each namespace is a logical cluster.
apiVersion: v1
kind: Namespace
metadata:
  name: root
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workspaces.tenancy.kcp.io
spec:
  group: tenancy.kcp.io
  scope: Namespaced
  names: {kind: Workspace, plural: workspaces, singular: workspace, shortNames: [ws]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Cluster, type: string, jsonPath: .spec.cluster}
        - {name: URL, type: string, jsonPath: .spec.URL}
        - {name: Ref, type: string, jsonPath: .spec.mount.ref.name}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A named child of the logical cluster that its namespace stands for.
          type: object
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63, pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}
            spec:
              type: object
              properties:
                cluster:
                  description: The namespace that stands for this workspace's own logical cluster.
                  type: string
                  maxLength: 63
                  pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                URL:
                  description: A mount's target, unless mount.ref gives it.
                  type: string
                caBundle:
                  description: The PEM certificates that the target is verified with, in base 64.
                  type: string
                type:
                  description: kcp's workspace type, which the gateway does not read.
                  x-kubernetes-preserve-unknown-fields: true
                mount:
                  description: Makes the workspace a mount. An empty one proxies to spec.URL.
                  type: object
                  properties:
                    type: {type: string, enum: [Proxy, LogicalCluster, Redirect]}
                    ref:
                      description: An object in this namespace whose status gives the target.
                      type: object
                      required: [apiVersion, kind, name]
                      properties:
                        apiVersion: {type: string, maxLength: 317}
                        kind: {type: string, maxLength: 63}
                        name: {type: string, maxLength: 253}
                        namespace: {type: string, maxLength: 63}
                    resources:
                      description: The only resources that go to the target.
                      type: array
                      items:
                        type: object
                        required: [resource]
                        properties:
                          group: {type: string}
                          version: {type: string}
                          resource: {type: string}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: shards.core.kcp.io
spec:
  group: core.kcp.io
  scope: Cluster
  names: {kind: Shard, plural: shards, singular: shard}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: URL, type: string, jsonPath: .spec.baseURL}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Serves the logical clusters whose Namespace names it in the kcp.io/shard annotation.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [baseURL]
              x-kubernetes-preserve-unknown-fields: true
              properties:
                baseURL:
                  description: The URL that /clusters/<name> is appended to.
                  type: string
                  pattern: "^https://"
