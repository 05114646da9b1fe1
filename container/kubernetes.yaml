# Three brokers, each with elman as a sidecar. For brokers of your own, take the ConfigMap and the parts named elman.
apiVersion: v1
kind: ConfigMap
metadata:
  name: elman
data:
  elman.conf: |
    [kafka]
    bootstrap_servers=localhost:9092, kafka:9092
    retention.ms_min=1d
    retention.ms_optimal=3d
    retention.ms_max=7d
---
apiVersion: v1
kind: Service
metadata:
  name: kafka
spec:
  clusterIP: None
  # A pod whose sidecar is down is not ready. Its broker must stay reachable.
  publishNotReadyAddresses: true
  selector: {app: kafka}
  ports:
    - {name: kafka, port: 9092}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kafka
spec:
  serviceName: kafka
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: kafka}
  template:
    metadata:
      labels: {app: kafka}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8951"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: kafka
          image: apache/kafka:3.9.1
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: KAFKA_NODE_ID
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}
            - {name: KAFKA_PROCESS_ROLES, value: "broker,controller"}
            - {name: KAFKA_LISTENERS, value: "PLAINTEXT://:9092,CONTROLLER://:9093"}
            - {name: KAFKA_ADVERTISED_LISTENERS, value: "PLAINTEXT://$(POD).kafka:9092"}
            - {name: KAFKA_CONTROLLER_LISTENER_NAMES, value: CONTROLLER}
            - name: KAFKA_CONTROLLER_QUORUM_VOTERS
              value: 0@kafka-0.kafka:9093,1@kafka-1.kafka:9093,2@kafka-2.kafka:9093
            - {name: KAFKA_LOG_DIRS, value: /var/lib/kafka/data/logs}
          securityContext:
            runAsUser: 1000
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kafka-data, mountPath: /var/lib/kafka/data}

        - name: elman
          image: elman  # the name under which you pushed it
          env:
            # Named, so that a missing file is an error and never means the default policy.
            - {name: ELMAN_CONFIG, value: /etc/elman/elman.conf}
          ports:
            - {name: elman-metrics, containerPort: 8951}
          # No readinessProbe: a fault of elman's, such as a wrong password, would make the broker's pod unready.
          livenessProbe:
            httpGet: {path: /live, port: elman-metrics}
            initialDelaySeconds: 20
            periodSeconds: 20
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            # The whole folder: a subPath mount never sees an edit.
            - {name: elman-config, mountPath: /etc/elman, readOnly: true}
            - {name: elman-state, mountPath: /var/lib/elman}
      volumes:
        - name: elman-config
          configMap: {name: elman}
  volumeClaimTemplates:
    - metadata: {name: kafka-data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 100Gi}}
    - metadata: {name: elman-state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
