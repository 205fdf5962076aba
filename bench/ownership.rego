# The rule that helm-guard applies to an object write: another release's object may not be taken.
package system

owner(object) := [
	object.metadata.annotations["meta.helm.sh/release-namespace"],
	object.metadata.annotations["meta.helm.sh/release-name"],
]

default allowed := true

allowed := false if owner(input.request.oldObject) != owner(input.request.object)

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": {"uid": input.request.uid, "allowed": allowed},
}
