import { groupOf } from '../helm/object.js';
import type { UserInfo } from '../lock/caller.js';
import type { Kube } from '../kube/client.js';
import type { Kind } from '../kube/discovery.js';
import { pathOf } from '../kube/paths.js';

export type Access = (
  verb: string,
  kind: Kind,
  where: { namespace?: string; name?: string },
) => Promise<boolean>;

export const EVERY_KIND: Kind = { apiVersion: '*/*', plural: '*' };
export const FULL_ACCESS: Access = () => Promise.resolve(true);

/** What a user may do, so that helm-guard neither reveals nor changes more on their behalf. */
export function accessOf(kube: Kube, { username, ...identity }: UserInfo): Access {
  const answers = new Map<string, Promise<boolean>>();
  const ask = (resourceAttributes: object): Promise<boolean> => {
    const key = JSON.stringify(resourceAttributes);
    const body = { spec: { ...identity, user: username, resourceAttributes } };
    const answer =
      answers.get(key) ??
      kube
        .call<{ status: { allowed: boolean } }>(
          'POST',
          pathOf('authorization.k8s.io/v1', 'subjectaccessreviews'),
          { body },
        )
        .then((review) => review.status.allowed);
    answers.set(key, answer);
    return answer;
  };
  return async (verb, { apiVersion, plural }, { namespace, name }) => {
    const attributes = { verb, group: groupOf(apiVersion), resource: plural, namespace };
    return (await ask(attributes)) || (name !== undefined && ask({ ...attributes, name }));
  };
}
