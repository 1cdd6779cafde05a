kind: List
apiVersion: v1
items:
- {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: any}, spec: {defaultBackend: {service: {name: s, port: {number: 80}}}}}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: many}
  spec:
    ingressClassName: edge
    tls: [{secretName: s}]
    rules: [{host: a.invalid}, {}, {host: b.invalid}, {host: c.invalid}, {host: d.invalid}]
  status: {loadBalancer: {ingress: [{hostname: a-long-name.invalid}, {ip: 192.0.2.7}]}}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: three}
  spec: {rules: [{}, {host: a.invalid}, {host: b.invalid}, {host: c.invalid}]}
- apiVersion: networking.k8s.io/v1
  kind: IngressClass
  metadata: {name: plain, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}
  spec: {controller: example.com/plain}
- apiVersion: networking.k8s.io/v1
  kind: IngressClass
  metadata: {name: edge}
  spec: {controller: example.com/edge, parameters: {apiGroup: example.com, kind: Settings, name: one}}
- apiVersion: networking.k8s.io/v1
  kind: IPAddress
  metadata: {name: 192.0.2.200}
  spec: {parentRef: {group: example.com, resource: gateways, name: one}}
- {apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, metadata: {name: dual}, spec: {cidrs: [10.1.0.0/24, "2001:db8::/112"]}}
- {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: empty}, addressType: IPv6}
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  metadata: {name: many}
  addressType: IPv4
  ports: [{name: a, port: 80}, {name: named}, {}, {name: d, port: 83}]
  endpoints: [{addresses: [192.0.2.1, 192.0.2.2]}, {addresses: [192.0.2.3, 192.0.2.4, 192.0.2.5]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: everyone}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
  subjects:
  - {kind: User, name: bob}
  - {kind: Group, name: team}
  - {kind: User, name: alice}
  - {kind: ServiceAccount, name: two, namespace: default}
  - {kind: ServiceAccount, name: bare}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader}}
- {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: free}}
- {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: held}, spec: {holderIdentity: alice}}
- {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandbox}, handler: runsc}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: -5, globalDefault: true, preemptionPolicy: Never}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: zero}}
- apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: FlowSchema
  metadata: {name: lost}
  spec: {priorityLevelConfiguration: {name: missing}}
  status: {conditions: [{type: Dangling, status: "True"}]}
- apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: PriorityLevelConfiguration
  metadata: {name: defaults}
  spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}
- apiVersion: certificates.k8s.io/v1
  kind: CertificateSigningRequest
  metadata: {name: pending}
  spec: &request
    username: admin
    signerName: example.com/signer
    usages: [client auth]
    request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHTE1EOENBUUF3RERFS01BZ0dBMVVFQXd3QllUQXFNQVVHQXl0bGNBTWhBTmRMTHlnVzBvYjNOM0pEaGpNNwpNSmVuTWF1clNYbzNNcU9VOER1T0l5QVRvQUF3QlFZREsyVndBMEVBc0xYRzIzME5SbDdjcHFmMi9PcHBQeFNVCnZaZm1XcENibWRjVzhRQnRTUGJCVElvb1pBLzZFVDhlMGM2VWJLaHRscTJyZExIRER1aTNETTc1N0dnUkFnPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==
- apiVersion: certificates.k8s.io/v1
  kind: CertificateSigningRequest
  metadata: {name: denied}
  spec: {<<: *request, expirationSeconds: 200000}
  status: {conditions: [{type: Denied, status: "True"}]}
- apiVersion: certificates.k8s.io/v1
  kind: CertificateSigningRequest
  metadata: {name: issued}
  spec: *request
  status:
    conditions: [{type: Approved, status: "True"}, {type: Failed, status: "True"}]
    certificate: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSFNNSUdGQWhSNVVxenNYd1JwVjQxVnp4a1M3WkxqOVR0MVVqQUZCZ01yWlhBd0RERUtNQWdHQTFVRUF3d0IKWVRBZUZ3MHlOakV5TWpVd05EVTFNVFZhRncweU56QXhNalF3TkRVMU1UVmFNQXd4Q2pBSUJnTlZCQU1NQVdFdwpLakFGQmdNclpYQURJUURYU3k4b0Z0S0c5emR5UTRZek96Q1hwekdycTBsNk56S2psUEE3amlNZ0V6QUZCZ01yClpYQURRUUFVekxkU09KMklRRjd4VHB5QkM2Ri9lUUZPb3RENEVHS3RSNHhsSXcvYlZvUjBlL0l3N1J3Rm1PbUQKRnhlZHVUdEV0Wk9jODRibUovQkN0dzg0eFVjRgotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==
# A webhook without rules is never called.
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: {name: idle}
  webhooks:
  - &hook {name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: none}}}
  - {<<: *hook, name: b.example.com}
- {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: idle}, webhooks: [*hook]}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: plain}
  spec: &policy
    matchConstraints: {resourceRules: [{apiGroups: [none.example.com], apiVersions: [v1], operations: [CREATE], resources: [nothings]}]}
    validations: [{expression: "true"}, {expression: "1 == 1"}]
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: configured}
  spec: {<<: *policy, paramKind: {apiVersion: v1, kind: ConfigMap}}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: plain}
  spec: &binding {policyName: configured, validationActions: [Audit]}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: named}
  spec: {<<: *binding, paramRef: {name: both, parameterNotFoundAction: Allow}}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: placed}
  spec: {<<: *binding, paramRef: {name: both, namespace: default, parameterNotFoundAction: Allow}}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: selected}
  spec:
    <<: *binding
    paramRef:
      parameterNotFoundAction: Allow
      selector: {matchLabels: {b: "2", a: "1"}, matchExpressions: [{key: c, operator: In, values: [z, x]}, {key: d, operator: Exists}]}
