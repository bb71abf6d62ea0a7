# One daemon for each AMD GPU, through the vendor's device plugin. See docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
images:
  - {name: blasd, newName: registry.example.com/blasd, newTag: rocm}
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
            securityContext:
              supplementalGroups: [44, 109] # The video and render groups of your nodes.
            tolerations:
              - {key: amd.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: blasd
                resources:
                  limits: {amd.com/gpu: 1}
