# A StatefulSet, so that a controller keeps its name. Nodes find each other through the database.
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: controller }
spec:
  replicas: 2
  serviceName: controller
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/component: controller }
  template:
    metadata:
      labels: { app.kubernetes.io/component: controller }
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/component: controller }
      containers:
        - name: node
          args: [controller]
          ports:
            - { name: http, containerPort: 8080 }
            - { name: messages, containerPort: 8020 }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 1536Mi }
---
apiVersion: v1
kind: Service
metadata: { name: controller }
spec:
  selector: { app.kubernetes.io/component: controller }
  ports:
    - { name: http, port: 8080, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: controller }
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/component: controller }
