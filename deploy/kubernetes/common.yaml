# What the serving and the learning pods share.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      # Or the Service named bidshade would set BIDSHADE_PORT to tcp://...
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: bidshade
          image: bidshade
          envFrom:
            - configMapRef: {name: bidshade}
          env:
            - name: BIDSHADE_REDIS_URL
              valueFrom:
                secretKeyRef: {name: bidshade, key: redis-url}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
