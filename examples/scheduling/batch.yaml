apiVersion: batch/v1
kind: Job
metadata:
  name: batch
spec:
  parallelism: 5
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: batch
          image: batch:1
          resources:
            requests: {cpu: "3", memory: 4Gi}
