import { pathOf } from '../../src/kube/paths.js';
import { until } from './processes.js';
import type { Ref, Space } from './space.js';

const RBAC = 'rbac.authorization.k8s.io/v1';

/** A user who has one of Kubernetes' own roles in one namespace, and nothing else. */
export async function memberOf(space: Space, role: 'view' | 'admin'): Promise<string> {
  const metadata = { name: role };
  const subjects = [{ kind: 'ServiceAccount', name: role, namespace: space.name }];
  await space.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata });
  const roleRef = { kind: 'ClusterRole', name: role };
  await space.create({ apiVersion: RBAC, kind: 'RoleBinding', metadata, roleRef, subjects } as Ref);
  const user = space.client.addUser(`${space.name}-${role}`, await space.client.token(space.name, role));
  await until('the role', () => space.client.apiAs(user).call('GET', pathOf('v1', 'events', space.name)));
  return user;
}

/** A user who may do anything to these core resources in one namespace, and may label that namespace. */
export async function tenantOf(space: Space, resources = ['secrets', 'configmaps']): Promise<string> {
  const metadata = { name: 'tenant' };
  const rules = [
    { apiGroups: [''], resources, verbs: ['*'] },
    { apiGroups: [''], resources: ['namespaces'], verbs: ['get', 'patch'] },
  ];
  const subjects = [{ kind: 'ServiceAccount', name: 'tenant', namespace: space.name }];
  for (const object of [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
    { apiVersion: RBAC, kind: 'Role', metadata, rules },
    { apiVersion: RBAC, kind: 'RoleBinding', metadata, roleRef: { kind: 'Role', name: 'tenant' }, subjects },
  ])
    await space.create(object as Ref);
  const user = space.client.addUser(`${space.name}-tenant`, await space.client.token(space.name, 'tenant'));
  await until('the role', () => space.client.apiAs(user).call('GET', pathOf('v1', 'secrets', space.name)));
  return user;
}
