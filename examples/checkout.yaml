# A service with a 200 ms target. Only the last object is trimtab's.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  replicas: 2
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
    spec:
      containers:
        - name: api
          image: example/checkout
          resources:
            requests: {cpu: 500m, memory: 128Mi}
            limits: {cpu: 500m, memory: 128Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: checkout
  labels: {app: checkout}
  annotations:
    # In the sandbox, these two make the load. A real cluster ignores them.
    sandbox.trimtab.io/requests-per-second: "100"
    sandbox.trimtab.io/cpu-per-request: 20ms
spec:
  selector: {app: checkout}
  ports:
    - port: 8000
---
apiVersion: systemautoscaler.polimi.it/v1beta1
kind: ServiceLevelAgreement
metadata:
  name: checkout
spec:
  metric:
    responseTime: 200m # seconds, so 200 ms
  minResources: {cpu: 100m}
  maxResources: {cpu: "3"}
  service:
    container: api
    selector:
      matchLabels: {app: checkout}
