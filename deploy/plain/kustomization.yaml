# The chart with its default values. Apply ../crds first, and name your image under `images`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - trimtab.yaml
images:
  - name: trimtab
    newName: trimtab
    newTag: dev
