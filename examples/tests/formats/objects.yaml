# Created in kube-apiserver, and read back both as JSON and as protobuf.
apiVersion: v1
kind: ServiceAccount
metadata: {name: default}
automountServiceAccountToken: false
secrets: [{name: a}]
imagePullSecrets: [{name: b}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: all
  labels: {empty: ""}
  finalizers: [example.com/keep]
  ownerReferences: [{apiVersion: v1, kind: Secret, name: all, uid: u, controller: false}]
data: {k: "é\n"}
binaryData: {b: /wA=}
immutable: false
---
{apiVersion: v1, kind: Secret, metadata: {name: all}, type: example.com/x, stringData: {k: v, e: ""}}
---
apiVersion: v1
kind: Event
metadata: {name: all}
involvedObject: {kind: Pod, name: all, namespace: formats}
eventTime: "2030-01-01T00:00:00.000120Z"
reportingComponent: example.com/c
reportingInstance: i
action: Act
reason: Why
series: {count: 2, lastObservedTime: "2030-01-01T00:00:01.000000Z"}
---
apiVersion: v1
kind: Service
metadata: {name: all}
spec:
  type: LoadBalancer
  allocateLoadBalancerNodePorts: false
  selector: {app: a}
  sessionAffinity: ClientIP
  ports: [{name: a, port: 53, protocol: UDP}, {name: b, port: 80, targetPort: http}]
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: all}
spec: {holderIdentity: "", leaseTransitions: 0, renewTime: "2030-01-01T00:00:00.500000Z"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: all}
spec:
  replicas: 0
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 50%}}
  selector: {matchExpressions: [{key: app, operator: In, values: [a]}]}
  template:
    metadata: {labels: {app: a}}
    spec:
      hostAliases: [{ip: 192.0.2.1, hostnames: [a]}]
      securityContext: {runAsUser: 0, supplementalGroups: [0, 2], seccompProfile: {type: RuntimeDefault}}
      tolerations: [{operator: Exists, effect: NoExecute, tolerationSeconds: -1}]
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 1, podAffinityTerm: {topologyKey: zone, labelSelector: {}}}
      volumes:
        - {name: a, emptyDir: {sizeLimit: 1Gi}}
        - {name: b, configMap: {name: all, optional: false, items: [{key: k, path: p, mode: 0}]}}
        - {name: c, projected: {sources: [{secret: {name: all}}, {serviceAccountToken: {path: t}}]}}
        - {name: d, csi: {driver: example.com, readOnly: false, volumeAttributes: {a: b}}}
        - {name: e, nfs: {server: s, path: /p}}
        - name: f
          ephemeral:
            volumeClaimTemplate:
              spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1Gi}}}
      initContainers: [{name: init, image: i, restartPolicy: Always, command: [a, ""]}]
      containers:
        - name: web
          image: i
          ports: [{name: http, containerPort: 80}]
          env:
            - {name: A, value: ""}
            - {name: B, valueFrom: {secretKeyRef: {name: all, key: k}}}
            - {name: C, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
          envFrom: [{prefix: P, configMapRef: {name: all}}]
          resources: {limits: {cpu: 500m, memory: 1Gi}}
          volumeMounts: [{name: a, mountPath: /a, readOnly: true}]
          livenessProbe: {httpGet: {port: http, httpHeaders: [{name: A, value: ""}]}}
          readinessProbe: {grpc: {port: 81}}
          startupProbe: {tcpSocket: {port: 80}}
          lifecycle: {preStop: {sleep: {seconds: 1}}, postStart: {exec: {command: [a]}}}
          securityContext: {privileged: false, capabilities: {drop: [ALL]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: all}, spec: {containers: [{name: a, image: i}]}}
