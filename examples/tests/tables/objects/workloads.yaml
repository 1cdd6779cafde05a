kind: List
apiVersion: v1
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: defaults}
  spec: &simple
    selector: {matchLabels: {app: web}}
    template: &pods
      metadata: {labels: {tier: front, app: web, zone: b}}
      spec: {nodeSelector: {os: linux, disk: ssd}, containers: [{name: a, image: "a:1"}, {name: b, image: "b:2"}]}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: rolling}
  spec: &five
    replicas: 5
    selector: &selector
      matchLabels: {tier: front}
      matchExpressions:
      - {key: zone, operator: In, values: [b, a]}
      - {key: app, operator: Exists}
      - {key: old, operator: DoesNotExist}
      - {key: tier, operator: NotIn, values: [back]}
    template: *pods
  status: {replicas: 6, updatedReplicas: 4, readyReplicas: 3, availableReplicas: 2}
- {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: five}, spec: *five, status: {replicas: 4, readyReplicas: 3}}
- {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: five}, spec: *five, status: {replicas: 4, readyReplicas: 3}}
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: agent}
  spec: *simple
  status: {desiredNumberScheduled: 5, currentNumberScheduled: 4, numberReady: 3, updatedNumberScheduled: 2, numberAvailable: 1}
- {apiVersion: apps/v1, kind: ControllerRevision, metadata: {name: orphan}, revision: 1, data: {}}
- apiVersion: apps/v1
  kind: ControllerRevision
  metadata:
    name: owned
    ownerReferences:
    - {apiVersion: v1, kind: Pod, name: other, uid: "1"}
    - {apiVersion: apps/v1, kind: DaemonSet, name: agent, uid: "2", controller: true}
  revision: 12
  data: {}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: workers}
  spec:
    parallelism: 3
    <<: &job
      manualSelector: true
      selector: {matchLabels: {app: job}}
      template: &once {metadata: {labels: {app: job}}, spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}
  status: {succeeded: 1, startTime: "2021-01-01T00:00:00Z"}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: complete}
  spec: {completions: 2, <<: *job}
  status:
    succeeded: 2
    startTime: "2021-01-01T00:00:00Z"
    completionTime: "2021-01-01T03:20:05Z"
    conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]
- apiVersion: batch/v1
  kind: Job
  metadata: {name: failed}
  spec: *job
  status:
    startTime: "2021-01-01T00:00:00Z"
    conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]
- {apiVersion: batch/v1, kind: Job, metadata: {name: failing}, spec: *job, status: {conditions: [{type: FailureTarget, status: "True"}]}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: ending}, spec: *job, status: {conditions: [{type: SuccessCriteriaMet, status: "True"}]}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: paused}, spec: *job, status: {conditions: [{type: Suspended, status: "True"}]}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: resumed}, spec: *job, status: {conditions: [{type: Suspended, status: "False"}]}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: deleted, deletionTimestamp: "2026-01-01T00:00:00Z"}, spec: *job}
- {apiVersion: batch/v1, kind: CronJob, metadata: {name: daily}, spec: {schedule: "@daily", jobTemplate: {spec: {template: *once}}}}
- apiVersion: batch/v1
  kind: CronJob
  metadata: {name: held}
  spec: {schedule: "*/5 * * * *", timeZone: UTC, suspend: true, jobTemplate: {spec: {template: *once}}}
  status: {active: [{name: a}, {name: b}], lastScheduleTime: "2021-01-01T00:00:00Z"}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: least}, spec: {minAvailable: 0}, status: {disruptionsAllowed: 2}}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: most}, spec: {maxUnavailable: 25%}}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: defaults}
  spec: &scaler {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: rolling}, maxReplicas: 9}
- apiVersion: autoscaling/v1
  kind: HorizontalPodAutoscaler
  metadata: {name: cpu}
  spec: {<<: *scaler, minReplicas: 2, targetCPUUtilizationPercentage: 50}
  status: {currentReplicas: 3, desiredReplicas: 3, currentCPUUtilizationPercentage: 12}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: resources}
  spec:
    <<: *scaler
    metrics:
    - {type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}
    - {type: ContainerResource, containerResource: {name: cpu, container: a, target: {type: Utilization, averageUtilization: 70}}}
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}
  status:
    desiredReplicas: 1
    currentMetrics:
    - {type: Resource, resource: {name: memory, current: {averageValue: 300Mi}}}
    - {type: ContainerResource, containerResource: {name: cpu, container: a, current: {averageValue: 5m, averageUtilization: 7}}}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: external}
  spec:
    <<: *scaler
    metrics:
    - {type: External, external: {metric: {name: a}, target: {type: Value, value: "10"}}}
    - {type: External, external: {metric: {name: b}, target: {type: AverageValue, averageValue: "20"}}}
  status:
    desiredReplicas: 1
    currentMetrics:
    - {type: External, external: {metric: {name: a}, current: {value: "1"}}}
    - {type: External, external: {metric: {name: b}, current: {averageValue: "2"}}}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: objects}
  spec:
    <<: *scaler
    metrics:
    - {type: Object, object: {describedObject: &service {kind: Service, name: s}, metric: {name: a}, target: {type: Value, value: 1k}}}
    - {type: Object, object: {describedObject: *service, metric: {name: b}, target: {type: AverageValue, averageValue: "4"}}}
  status:
    desiredReplicas: 1
    currentMetrics:
    - {type: Object, object: {describedObject: *service, metric: {name: a}, current: {value: "900"}}}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: pods}
  spec: {<<: *scaler, metrics: [{type: Pods, pods: {metric: {name: a}, target: {type: AverageValue, averageValue: 500m}}}]}
  status: {desiredReplicas: 1, currentMetrics: [{type: Pods, pods: {metric: {name: a}, current: {averageValue: 100m}}}]}
- {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: some}, spec: {podSelector: *selector}}
- {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: all}, spec: {podSelector: {}}}
