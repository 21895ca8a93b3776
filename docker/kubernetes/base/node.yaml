# What controllers and workers have in common. It is laid over both, whatever their kind and name.
apiVersion: apps/v1
kind: Deployment
metadata: { name: any }
spec:
  minReadySeconds: 5
  template:
    spec:
      # drainGrace, and the ten minutes that a node gives its running jobs.
      terminationGracePeriodSeconds: 660
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: node
          image: yardmaster
          envFrom:
            - configMapRef: { name: settings }
            - secretRef: { name: yardmaster }
          env:
            - { name: YARDMASTER_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: YARDMASTER_ADVERTISE, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
          startupProbe:
            httpGet: { path: /health/live, port: http }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          # Not /health: a restart would not bring the database back, nor should it end a drained node.
          livenessProbe:
            httpGet: { path: /health/live, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: files, mountPath: /files }
            - { name: tmp, mountPath: /tmp }
      volumes:
        # With PostgreSQL, nothing in the data folder needs to outlast the pod.
        - { name: data, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        - { name: files, persistentVolumeClaim: { claimName: files } }
