apiVersion: v2
name: node-feature-discovery
description: Labels each Kubernetes node with the hardware and system features that it has
type: application
version: 0.1.0
appVersion: v0.1.0
keywords: [nfd, hardware, labels]
