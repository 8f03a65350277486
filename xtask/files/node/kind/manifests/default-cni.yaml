# kind insists on creating something. The pods' network is set up by each node as it boots.
apiVersion: v1
kind: ConfigMap
metadata: {name: pod-network, namespace: kube-system}
