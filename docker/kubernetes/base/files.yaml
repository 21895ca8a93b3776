# The folder that relative paths in profiles resolve in. Every node must see the same one.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: files }
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 10Gi }
