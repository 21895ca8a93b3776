# The base, with as many workers as the backlog asks for. It needs KEDA.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: yardmaster
resources: [../base, scaler.yaml]
patches:
  # Or each "apply" would undo the scaler's count.
  - target: { kind: Deployment, name: worker }
    patch: '[{ "op": "remove", "path": "/spec/replicas" }]'
