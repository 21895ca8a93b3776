apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: yardmaster
resources: [controllers.yaml, workers.yaml, files.yaml]
labels:
  - pairs: { app.kubernetes.io/name: yardmaster }
    includeSelectors: true
patches:
  - path: node.yaml
    target: { kind: StatefulSet|Deployment }
images:
  # Where you have pushed the image.
  - { name: yardmaster, newName: registry.example.com/yardmaster, newTag: 0.2.0 }
configMapGenerator:
  # A change here restarts the pods, one after another.
  - name: settings
    literals:
      # Endpoints and ingress controllers take some seconds to drop a pod that is stopping.
      - YARDMASTER_DRAIN_GRACE=10s
      # Two threads of up to 512 MB fit a worker's memory limit. The default would follow the machine's cores.
      - YARDMASTER_THREADS=2
      # The addresses of the ingress controller's pods.
      - YARDMASTER_TRUSTED_PROXIES=
