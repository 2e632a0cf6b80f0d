# One shard of the serving check in each pod. docs/distributed.md is the manual.
# Keep completions, parallelism and TARE_SHARD_COUNT equal.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: tare-
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  # A shard that fails is not run again, since it would miss the common start,
  # and it does not end the others.
  backoffLimitPerIndex: 0
  activeDeadlineSeconds: 3600
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tare-shard
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: tare-shard
      initContainers:
        - name: preflight
          image: &image tare:latest # put your own registry's name for it here
          args: [run, preflight/chat, --require_baseline=false]
          envFrom: &settings
            - configMapRef: {name: tare} # TARE_URL, TARE_SHARD_START_AT and the workload
          env: &env
            - name: JOB
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: TARE_OUTPUT_DIR
              value: /results/$(JOB)/$(POD)
            - name: TARE_SHARD_COUNT
              value: "2"
            - name: TARE_REQUIRE_URL
              value: "1"
            - name: TARE_API_KEY
              valueFrom:
                secretKeyRef: {name: tare, key: api-key}
          # No CPU limit: throttling would show up as latency.
          resources: &resources
            requests: {cpu: "2", memory: 2Gi}
          securityContext: &confined
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts: &mounts
            - {name: results, mountPath: /results}
      containers:
        - name: load
          image: *image
          args: [run, serving]
          envFrom: *settings
          env: *env
          resources: *resources
          securityContext: *confined
          volumeMounts: *mounts
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: tare-results}
