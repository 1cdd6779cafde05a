apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, listKind: Widgets, plural: widgets}
  versions:
  - name: v2
    served: true
    storage: false
    schema: &anything {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
  - name: v1
    served: true
    storage: true
    schema: *anything
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.spec.conditions[?(@.type=="Ready")].status'}
    - {name: Size, type: integer, format: int32, jsonPath: .spec.size, description: How big it is.}
    - {name: Label, type: string, priority: 1, jsonPath: '.metadata.labels.example\.com/my-key'}
    - {name: Quoted, type: string, priority: 1, jsonPath: ".metadata.labels['example\\.com/my-key']"}
    - {name: Dotted, type: string, priority: 1, jsonPath: ".spec['nested.deep']"}
    - {name: Text, type: string, priority: 1, jsonPath: .spec.any}
    - {name: Integer, type: integer, priority: 1, jsonPath: .spec.any}
    - {name: Number, type: number, priority: 1, jsonPath: .spec.any}
    - {name: Boolean, type: boolean, priority: 1, jsonPath: .spec.any}
    - {name: Date, type: date, priority: 1, jsonPath: .spec.any}
    - {name: First, type: string, priority: 1, jsonPath: '.spec.any[0]'}
    - {name: Last, type: string, priority: 1, jsonPath: '.spec.any[-1]'}
    - {name: All, type: string, priority: 1, jsonPath: '.spec.conditions[*].reason'}
    - {name: Slice, type: string, priority: 1, jsonPath: '.spec.conditions[1:].type'}
    - {name: Past, type: string, priority: 1, jsonPath: '.spec.conditions[0:9].type'}
    - {name: Stride, type: string, priority: 1, jsonPath: '.spec.conditions[-3::2].reason'}
    - {name: Union, type: string, priority: 1, jsonPath: '.spec.conditions[2, 0].type'}
    - {name: Keys, type: string, priority: 1, jsonPath: ".spec['absent','size']"}
    - {name: Deep, type: string, priority: 1, jsonPath: ..deep}
    - {name: Star, type: string, priority: 1, jsonPath: .spec.nested.*}
    - {name: Exists, type: string, priority: 1, jsonPath: '.spec.conditions[?(@.reason)].type'}
    - {name: Spaced, type: string, priority: 1, jsonPath: ".spec.conditions[?( @.type != 'Synced' )].type"}
    - {name: Escaped, type: string, priority: 1, jsonPath: '.spec.conditions[?(@.reason=="a \"b\" )]")].type'}
    - {name: Above, type: string, priority: 1, jsonPath: '.spec.conditions[?(@.rank>1)].type'}
    - {name: AtMost, type: string, priority: 1, jsonPath: '.spec.conditions[?(@.rank<=-1)].type'}
    - {name: Fraction, type: string, priority: 1, jsonPath: '.spec.conditions[?(@.rank>=0.5)].type'}
    - {name: Flag, type: string, priority: 1, jsonPath: '.spec.conditions[?(@.flag==true)].type'}
    - {name: Paths, type: string, priority: 1, jsonPath: '.spec.conditions[?(@.type<@.status)].type'}
    - {name: Itself, type: string, priority: 1, jsonPath: '.spec.any[?(@=="b")]'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
---
kind: WidgetList
apiVersion: example.com/v1
items:
- metadata: {name: bare}
- metadata: {name: full, labels: {example.com/my-key: mine}}
  spec:
    size: 3
    nested: {deep: down}
    conditions:
    - {type: Synced, status: "False", rank: -1, flag: false}
    - {type: Ready, status: "True", rank: 2, reason: Fine}
    - {type: Odd, status: Unknown, flag: true, reason: 'a "b" )]'}
- {metadata: {name: mixed}, spec: {conditions: [{type: Ready, status: "True", rank: 0.75}, {type: 7}]}}
- {metadata: {name: mistyped}, spec: {size: big, nested: [{deep: listed}], conditions: {type: Ready}}}
- {metadata: {name: any-null}, spec: {any: null, conditions: []}}
- {metadata: {name: any-flag}, spec: {any: true}}
- {metadata: {name: any-integer}, spec: {any: 12000000}}
- {metadata: {name: any-fraction}, spec: {any: -2.75}}
- {metadata: {name: any-medium}, spec: {any: 123456.5}}
- {metadata: {name: any-large}, spec: {any: 1234567.5}}
- {metadata: {name: any-tiny}, spec: {any: 0.000012}}
- {metadata: {name: any-blank}, spec: {any: ""}}
- {metadata: {name: any-word}, spec: {any: soon}}
- {metadata: {name: any-time}, spec: {any: "2021-01-01T02:00:00+02:00"}}
- {metadata: {name: any-future}, spec: {any: "2999-01-01T00:00:00Z"}}
- {metadata: {name: any-list}, spec: {any: [a, b, "<c&>"]}}
- {metadata: {name: any-map}, spec: {any: {b: 1, a: [null]}}}
