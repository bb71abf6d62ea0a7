# One daemon for each NVIDIA GPU, through the vendor's device plugin. See docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
images:
  - {name: blasd, newName: registry.example.com/blasd, newTag: cuda}
replicas:
  - {name: blasd, count: 2}
patches:
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: blasd}
      spec:
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: blasd
                resources:
                  limits: {nvidia.com/gpu: 1}
