# Profiles one pod from the inside, and sees nothing outside it.
# Set the images and the backend; docs/deployment.md says what each capability buys.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: example
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: example
  template:
    metadata:
      labels:
        app.kubernetes.io/name: example
    spec:
      shareProcessNamespace: true
      # One user and group for both containers let the profiler read the application's files.
      # Otherwise add SYS_PTRACE and DAC_READ_SEARCH below.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        # containerd's profile allows what the capabilities do. CRI-O's may not: see the docs.
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: application
          image: example:1.0
        - name: ebpfprof
          image: ebpfprof:0.1.0
          args:
            - --upload=pyroscope=http://pyroscope.pyroscope:4040
            - --service=example
            - --memory-limit=64M
            - --spool-dir=/var/lib/ebpfprof/spool
            - --spool-size=64M
          env:
            - name: EBPFPROF_NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
            limits:
              # Twice --memory-limit: the rest is for cached files, and for the
              # buffers of a node with so many CPUs that the limit is raised.
              memory: 128Mi
          securityContext:
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # Add SYS_ADMIN on nodes whose kernel.perf_event_paranoid is above 2,
              # and SYS_RESOURCE on Linux 5.10.
              add: [BPF, PERFMON]
          volumeMounts:
            - name: ebpfprof
              mountPath: /var/lib/ebpfprof
      volumes:
        - name: ebpfprof
          emptyDir:
            sizeLimit: 128Mi
