import { groupOf } from '../../helm/object.js';
import type { Kube } from '../../kube/client.js';
import type { Kind } from '../../kube/discovery.js';
import { pathOf } from '../../kube/paths.js';
import type { UserInfo } from '../../lock/caller.js';

/** The caller as admission would see them. */
export async function whoAmI(kube: Kube): Promise<UserInfo> {
  const path = pathOf('authentication.k8s.io/v1', 'selfsubjectreviews');
  return (await kube.call<{ status: { userInfo: UserInfo } }>('POST', path, { body: {} })).status.userInfo;
}

export async function mayI(
  kube: Kube,
  verb: string,
  { apiVersion, plural }: Kind,
  namespace: string,
): Promise<boolean> {
  const body = {
    spec: { resourceAttributes: { verb, group: groupOf(apiVersion), resource: plural, namespace } },
  };
  const path = pathOf('authorization.k8s.io/v1', 'selfsubjectaccessreviews');
  return (await kube.call<{ status: { allowed: boolean } }>('POST', path, { body })).status.allowed;
}
