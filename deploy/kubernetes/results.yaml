# The volume that the shards write to, and a pod to copy it from, since kubectl cp
# cannot reach a pod that has ended.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tare-results
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: tare-results
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  securityContext:
    runAsNonRoot: true
    fsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: results
      image: tare:latest # as in job.yaml
      command: [sleep, infinity]
      resources:
        requests: {cpu: 10m, memory: 32Mi}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: results, mountPath: /results}
  volumes:
    - name: results
      persistentVolumeClaim: {claimName: tare-results}
