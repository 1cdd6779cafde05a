kind: List
apiVersion: v1
items:
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: defaults}
  spec: &volume {capacity: {storage: 1Gi}, accessModes: [ReadWriteOncePod], csi: {driver: d.example.com, volumeHandle: h}}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: failed}
  spec:
    <<: *volume
    accessModes: [ReadWriteMany, ReadOnlyMany, ReadWriteOnce]
    claimRef: {namespace: default, name: bound}
    persistentVolumeReclaimPolicy: Delete
    storageClassName: fast
    volumeAttributesClassName: gold
    volumeMode: Block
  status: {phase: Failed, reason: Broken}
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    name: going
    annotations: {volume.beta.kubernetes.io/storage-class: older}
    deletionTimestamp: "2026-01-01T00:00:00Z"
  spec: *volume
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: waiting}
  spec: &claim {storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: chosen}, spec: {<<: *claim, volumeName: defaults}}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: going, deletionTimestamp: "2026-01-01T00:00:00Z"}, spec: *claim}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: bound}
  spec: {<<: *claim, volumeName: failed, storageClassName: fast, volumeAttributesClassName: gold, volumeMode: Block}
  status: {phase: Bound, accessModes: [ReadWriteMany, ReadWriteOnce], capacity: {storage: 2Gi}}
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: slow}, provisioner: d.example.com}
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata: {name: fast, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
  provisioner: d.example.com
  reclaimPolicy: Retain
  volumeBindingMode: WaitForFirstConsumer
  allowVolumeExpansion: true
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata: {name: older, annotations: {storageclass.beta.kubernetes.io/is-default-class: "true"}}
  provisioner: d.example.com
- {apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: defaults}, spec: {}}
- apiVersion: storage.k8s.io/v1
  kind: CSIDriver
  metadata: {name: full}
  spec:
    attachRequired: false
    podInfoOnMount: true
    storageCapacity: true
    requiresRepublish: true
    tokenRequests: [{audience: a}, {audience: b}]
    volumeLifecycleModes: [Persistent, Ephemeral]
- {apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: full}, spec: {drivers: [{name: d.example.com, nodeID: one}]}}
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata: {name: attached}
  spec: {attacher: d.example.com, nodeName: full, source: {persistentVolumeName: failed}}
  status: {attached: true}
- {apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, metadata: {name: gold}, driverName: d.example.com, parameters: {a: b}}
- {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {}}
- apiVersion: resource.k8s.io/v1
  kind: ResourceClaim
  metadata: {name: pending}
  spec: &devices {devices: {requests: [{name: r, exactly: {deviceClassName: gpu}}]}}
- {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: deleted, deletionTimestamp: "2026-01-01T00:00:00Z"}, spec: *devices}
- apiVersion: resource.k8s.io/v1
  kind: ResourceClaim
  metadata: {name: reserved}
  spec: *devices
  status:
    allocation: {devices: {results: [{request: r, driver: d.example.com, pool: p, device: d}]}}
    reservedFor: [{resource: pods, name: running, uid: "1"}]
- {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: one}, spec: {spec: *devices}}
- apiVersion: resource.k8s.io/v1
  kind: ResourceSlice
  metadata: {name: local}
  spec: {nodeName: full, driver: d.example.com, pool: {name: p, generation: 1, resourceSliceCount: 1}}
