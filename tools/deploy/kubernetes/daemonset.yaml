# Profiles every process of every node. It needs no API access and no host path.
# Set the image and the backend; docs/deployment.md says what each capability buys.
apiVersion: v1
kind: Namespace
metadata:
  name: ebpfprof
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ebpfprof
  namespace: ebpfprof
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: ebpfprof
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ebpfprof
    spec:
      hostPID: true
      automountServiceAccountToken: false
      # A Service named ebpfprof would otherwise set EBPFPROF_* variables.
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: ebpfprof
          image: ebpfprof:0.1.0
          args:
            - --upload=pyroscope=http://pyroscope.pyroscope:4040
            - --spool-dir=/var/lib/ebpfprof/spool
            - --spool-size=256M
            # No host: the probe comes by IPv4 or IPv6, whichever the cluster has.
            - --metrics-listen=:9464
          env:
            - name: EBPFPROF_NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          envFrom:
            - secretRef:
                name: ebpfprof
                optional: true
          ports:
            - name: metrics
              containerPort: 9464
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            initialDelaySeconds: 30
            periodSeconds: 30
            # On a busy node, a container that requests 10m may wait for a CPU.
            timeoutSeconds: 10
          resources:
            requests:
              cpu: 10m
              memory: 128Mi
            limits:
              # Twice the default --memory-limit: the rest is for cached files.
              # Raise the two together.
              memory: 512Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # Add SYS_ADMIN on nodes whose kernel.perf_event_paranoid is above 2,
              # and SYS_RESOURCE on Linux 5.10.
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYSLOG]
            # containerd's profile allows what the capabilities do. CRI-O's may not: see the docs.
            seccompProfile:
              type: RuntimeDefault
            # The default policies of both hide the host's processes from a container.
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          volumeMounts:
            - name: state
              mountPath: /var/lib/ebpfprof
      volumes:
        - name: state
          emptyDir:
            sizeLimit: 512Mi
