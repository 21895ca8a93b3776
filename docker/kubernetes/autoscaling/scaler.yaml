apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: { name: worker }
spec:
  scaleTargetRef: { name: worker }
  # Never 0: workers also serve the HTTP agents.
  minReplicaCount: 2
  maxReplicaCount: 10
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # An empty queue does not mean that the workers are idle, so they go one at a time.
        scaleDown:
          stabilizationWindowSeconds: 300
          policies: [{ type: Pods, value: 1, periodSeconds: 120 }]
  triggers:
    - type: metrics-api
      metadata:
        url: http://controller.yardmaster.svc:8080/api/stats
        valueLocation: jobs.queued
        # One worker for this many queued jobs. Lower it where jobs are slow.
        targetValue: '500'
        authMode: bearer
      authenticationRef: { name: scaler }
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: { name: scaler }
spec:
  secretTargetRef:
    - { parameter: token, name: scaler, key: token }
