# One namespace on two VANs and a Site at once. The last endpoint names a missing NetworkAttach.
apiVersion: skupper.io/v2alpha1
kind: MultiTenantSite
metadata: {name: edge, namespace: default}
---
apiVersion: skupper.io/v2alpha1
kind: NetworkAttach
metadata: {name: default}
spec:
  siteRef: {namespace: default, name: edge}
---
apiVersion: skupper.io/v2alpha1
kind: Site
metadata: {name: west, namespace: default}
---
apiVersion: skupper.io/v2alpha1
kind: Connector
metadata: {name: backend, namespace: default}
spec:
  routingKey: backend
  port: 8080
  selector: app=backend
  van: {name: engteam}
---
apiVersion: skupper.io/v2alpha1
kind: Listener
metadata: {name: cache, namespace: default}
spec: {routingKey: cache, host: cache, port: 6379}
---
apiVersion: skupper.io/v2alpha1
kind: MultiKeyListener
metadata: {name: db, namespace: default}
spec:
  host: db
  port: 5432
  strategy:
    weighted:
      routingKeys: {db-a: 3, db-b: 1}
  van: {name: data}
---
apiVersion: skupper.io/v2alpha1
kind: Listener
metadata: {name: reports, namespace: default}
spec:
  routingKey: reports
  host: reports
  port: 443
  van: {name: finance, networkAttach: partner}
