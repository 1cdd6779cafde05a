# In these files, the end-to-end test writes each `status` after it creates the object, and deletes
# an object that has a `deletionTimestamp`. Nothing here may make kube-apiserver dial out.
kind: List
apiVersion: v1
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: empty}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: both}, data: {a: x, b: x}, binaryData: {c: eA==}}
- {apiVersion: v1, kind: Secret, metadata: {name: opaque}, data: {a: eA==}, stringData: {a: x, b: x}}
- {apiVersion: v1, kind: Secret, metadata: {name: typed}, type: example.com/own}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: bare}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: two}, secrets: [{name: a}, {name: b}]}
- {apiVersion: v1, kind: Namespace, metadata: {name: plain}}
- {apiVersion: v1, kind: Endpoints, metadata: {name: none}}
- {apiVersion: v1, kind: Endpoints, metadata: {name: headless}, subsets: [{addresses: [{ip: 192.0.2.1}]}]}
- apiVersion: v1
  kind: Endpoints
  metadata: {name: unready}
  subsets: [{notReadyAddresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]
- apiVersion: v1
  kind: Endpoints
  metadata: {name: many}
  subsets:
  - addresses: [{ip: 192.0.2.1}, {ip: "2001:db8::1"}]
    ports: [{name: a, port: 80}, {name: b, port: 443}]
  - addresses: [{ip: 192.0.2.3}]
- {apiVersion: v1, kind: Node, metadata: {name: bare}}
- apiVersion: v1
  kind: Node
  metadata:
    name: full
    labels: {node-role.kubernetes.io/worker: "", node-role.kubernetes.io/edge: x, kubernetes.io/role: worker}
  spec: {unschedulable: true}
  status:
    conditions: [{type: DiskPressure, status: "False"}, {type: Ready, status: "True"}]
    addresses:
    - {type: InternalIP, address: 127.0.0.1}
    - {type: InternalIP, address: 127.0.0.2}
    - {type: ExternalIP, address: 127.0.0.3}
    nodeInfo: {kubeletVersion: v1.34.0, osImage: Debian, kernelVersion: "6.1", containerRuntimeVersion: "cri-o://1", architecture: arm64}
- apiVersion: v1
  kind: Node
  metadata: {name: lost, labels: {kubernetes.io/role: master}}
  status: {conditions: [{type: Ready, status: Unknown}]}
- apiVersion: v1
  kind: PodTemplate
  metadata: {name: two}
  template: &pods
    metadata: {labels: {tier: front, app: web}}
    spec: {containers: [{name: a, image: "a:1"}, {name: b, image: "b:2"}]}
- {apiVersion: v1, kind: ReplicationController, metadata: {name: defaults}, spec: {template: *pods}}
- apiVersion: v1
  kind: ReplicationController
  metadata: {name: three}
  spec: {replicas: 3, selector: {app: web}, template: *pods}
  status: {replicas: 2, readyReplicas: 1}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: empty}}
- apiVersion: v1
  kind: ResourceQuota
  metadata: {name: used, namespace: plain}
  spec: {hard: &hard {pods: "10", requests.cpu: 500m, limits.memory: 1Gi, limits.cpu: "2"}}
  status: {hard: *hard, used: {pods: "3", limits.memory: 256Mi}}
- {apiVersion: v1, kind: Service, metadata: {name: headless}, spec: {clusterIP: None}}
- apiVersion: v1
  kind: Service
  metadata: {name: inner}
  spec:
    clusterIP: 10.0.0.10
    selector: {tier: front, app: web}
    externalIPs: [192.0.2.9, 192.0.2.1]
    ports: [{name: a, port: 80}, {name: b, port: 53, protocol: UDP}]
- {apiVersion: v1, kind: Service, metadata: {name: alias}, spec: {type: ExternalName, externalName: db.invalid}}
- apiVersion: v1
  kind: Service
  metadata: {name: node-port}
  spec: {type: NodePort, clusterIP: 10.0.0.11, ports: [{port: 80, nodePort: 30001}]}
- apiVersion: v1
  kind: Service
  metadata: {name: pending}
  spec: {type: LoadBalancer, clusterIP: 10.0.0.12, ports: [{port: 80, nodePort: 30002}]}
- apiVersion: v1
  kind: Service
  metadata: {name: balanced}
  spec: {type: LoadBalancer, clusterIP: 10.0.0.13, externalIPs: [192.0.2.1], ports: [{port: 80, nodePort: 30003}]}
  status: {loadBalancer: {ingress: [{hostname: a-long-name.invalid}, {ip: 192.0.2.7, hostname: b.invalid}, {ip: 192.0.2.7}]}}
- {apiVersion: v1, kind: Event, metadata: {name: bare}, involvedObject: {kind: Node}}
- apiVersion: v1
  kind: Event
  metadata: {name: counted}
  involvedObject: {kind: Pod, namespace: default, name: Web, fieldPath: "spec.containers{a}"}
  type: Warning
  reason: BackOff
  message: "  it keeps failing\n"
  source: {component: kubelet, host: full}
  firstTimestamp: "2015-01-01T00:00:00Z"
  lastTimestamp: "2021-06-01T00:00:00Z"
  count: 7
- apiVersion: events.k8s.io/v1
  kind: Event
  metadata: {name: series}
  regarding: {kind: Deployment, namespace: default, name: web}
  type: Normal
  reason: Scaled
  action: Scale
  note: scaled up
  reportingController: example.com/scaler
  reportingInstance: one
  eventTime: "2015-01-01T00:00:00.000000Z"
  series: {count: 4, lastObservedTime: "2022-01-01T00:00:00.000000Z"}
