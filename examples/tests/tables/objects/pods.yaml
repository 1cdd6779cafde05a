kind: List
apiVersion: v1
items:
- {apiVersion: v1, kind: Pod, metadata: {name: new}, spec: {containers: &one [{name: a, image: a}]}}
- apiVersion: v1
  kind: Pod
  metadata: {name: running}
  spec: {nodeName: full, containers: *one, readinessGates: [{conditionType: x/a}, {conditionType: x/b}, {conditionType: x/c}]}
  status:
    phase: Running
    podIP: 192.0.2.5
    podIPs: [{ip: 192.0.2.5}, {ip: "2001:db8::5"}]
    conditions: [{type: x/a, status: "True"}, {type: x/b, status: "False"}]
    containerStatuses: [&serving {name: a, ready: true, state: {running: {}}}]
- apiVersion: v1
  kind: Pod
  metadata: {name: gated}
  spec: {containers: *one, schedulingGates: [{name: wait}]}
  status: {conditions: [{type: PodScheduled, status: "False", reason: SchedulingGated}]}
- {apiVersion: v1, kind: Pod, metadata: {name: nominated}, spec: {containers: *one}, status: {nominatedNodeName: full}}
- {apiVersion: v1, kind: Pod, metadata: {name: evicted}, spec: {containers: *one}, status: {phase: Failed, reason: Evicted}}
- apiVersion: v1
  kind: Pod
  metadata: {name: crashing}
  spec: {containers: *one}
  status:
    phase: Running
    containerStatuses:
    - name: a
      restartCount: 5
      state: {waiting: {reason: CrashLoopBackOff}}
      lastState: {terminated: {exitCode: 1, finishedAt: "2025-12-31T23:56:40Z"}}
- apiVersion: v1
  kind: Pod
  metadata: {name: initializing}
  spec: {containers: *one, initContainers: [{name: i, image: i}, {name: j, image: j}]}
  status:
    initContainerStatuses:
    - {name: i, restartCount: 2, state: {terminated: {exitCode: 0}}}
    - {name: j, state: {running: {}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: sidecar}
  spec: {containers: *one, initContainers: [{name: i, image: i}, {name: s, image: s, restartPolicy: Always}]}
  status:
    phase: Running
    initContainerStatuses:
    - {name: i, restartCount: 2, state: {terminated: {exitCode: 0}}}
    - {name: s, restartCount: 1, started: true, ready: true, state: {running: {}}}
    containerStatuses: [*serving]
- apiVersion: v1
  kind: Pod
  metadata: {name: done}
  spec: {containers: *one, restartPolicy: Never}
  status: {phase: Succeeded, containerStatuses: [{name: a, state: {terminated: {exitCode: 0, reason: Completed}}}]}
- apiVersion: v1
  kind: Pod
  metadata: {name: half-failed}
  spec: {containers: [{name: a, image: a}, {name: b, image: b}], restartPolicy: Never}
  status:
    phase: Failed
    containerStatuses:
    - {name: a, state: {terminated: {exitCode: 0, reason: Completed}}}
    - {name: b, state: {terminated: {exitCode: 1, reason: Error}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: terminating, deletionTimestamp: "2026-01-01T00:00:00Z"}
  spec: {containers: *one}
  status: {phase: Running, containerStatuses: [*serving]}
