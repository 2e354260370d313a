# One daemon, for a broker that you already run. Push the image to your registry and name it below.
#
#   kubectl create secret generic intentd --from-literal=NATS_URL=nats://intentd:PASSWORD@nats:4222
#   kubectl apply -f deploy/kubernetes.yaml

apiVersion: v1
kind: ConfigMap
metadata:
  name: intentd
  labels:
    app.kubernetes.io/name: intentd
data:
  intentd.toml: |
    [http]
    # Add the name of an ingress here. A port-forward needs none.
    allowed_hosts = []
---
apiVersion: v1
kind: Service
metadata:
  name: intentd
  labels:
    app.kubernetes.io/name: intentd
spec:
  clusterIP: None
  # The metrics and the console matter most while the daemon is not ready.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: intentd
  ports:
    - name: http
      port: 8420
      targetPort: http
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: intentd
  labels:
    app.kubernetes.io/name: intentd
spec:
  serviceName: intentd
  # A second daemon on the same prefix would refuse to start.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: intentd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: intentd
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8420"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        # Otherwise every start would open the console's token to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: intentd
          image: intentd:0.1.0
          env:
            - name: INTENTD_CONFIG
              value: /etc/intentd/intentd.toml
          envFrom:
            - secretRef:
                name: intentd
          ports:
            - name: http
              containerPort: 8420
          # The port opens once the journal has been replayed.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: store, mountPath: /var/lib/intentd}
            - {name: settings, mountPath: /etc/intentd, readOnly: true}
      volumes:
        - name: settings
          configMap:
            name: intentd
  volumeClaimTemplates:
    - metadata:
        name: store
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
