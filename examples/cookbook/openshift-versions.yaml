# The version labels that operators look for on OpenShift, from /etc/os-release.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: openshift-versions
spec:
  rules:
    - name: openshift versions
      matchFeatures:
        - feature: system.osrelease
          matchName: {op: In, value: [OPENSHIFT_VERSION, OSTREE_VERSION, RHEL_VERSION]}
      labelsTemplate: |
        {{ range .system.osrelease }}
        system-os_release.{{ .Name }}={{ .Value | labelValue }}
        {{ end }}
