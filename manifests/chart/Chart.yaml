apiVersion: v2
name: helm-guard
description: An admission webhook that prevents conflicting Helm operations
type: application
version: 0.2.0
appVersion: 0.2.0
# Match conditions and ValidatingAdmissionPolicy are stable from here on.
kubeVersion: ">=1.30.0-0"
