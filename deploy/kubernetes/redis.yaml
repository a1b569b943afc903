# One durable Redis. To use your own, such as a Sentinel group or a cluster, leave this file out.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: bidshade-redis
spec:
  serviceName: bidshade-redis
  selector:
    matchLabels: {app.kubernetes.io/component: redis}
  template:
    metadata:
      labels: {app.kubernetes.io/component: redis}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:8.2-alpine
          # The password goes in by standard input, since any user can list a command line.
          command: [sh, -c]
          args:
            - |
              exec redis-server - <<END
              requirepass "$REDISCLI_AUTH"
              appendonly yes
              appendfsync always
              maxmemory 2gb
              maxmemory-policy noeviction
              save ""
              END
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: bidshade, key: redis-password}
          ports:
            - {name: redis, containerPort: 6379}
          # Twice maxmemory, as rewriting the log forks the process.
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          readinessProbe:
            exec:
              command: [sh, -c, redis-cli ping | grep -q PONG]
            periodSeconds: 5
            timeoutSeconds: 3
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: bidshade-redis
spec:
  clusterIP: None
  selector: {app.kubernetes.io/component: redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bidshade-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: redis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: bidshade}
      ports:
        - port: redis
