# Shows which revision wrote the ConfigMap NAME-config.
marker: first
# More objects, as they are.
objects: []
# Hook events. Nothing runs Jobs on a test control plane, so each holds its operation open.
hooks: []
