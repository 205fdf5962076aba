import { releasedTree } from './released.js';
import { tool } from './tools.js';

// Test runs that start side by side would otherwise install these into the same folders at once.
for (const name of ['etcd', 'kube_apiserver', 'kubectl', 'helm3', 'helm4'] as const) tool(name);
releasedTree();
