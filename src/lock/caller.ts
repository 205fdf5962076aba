import { createHash } from 'node:crypto';
import * as v from 'valibot';

export const UserInfoSchema = v.object({
  username: v.string(),
  uid: v.optional(v.string()),
  groups: v.optional(v.array(v.string())),
  extra: v.optional(v.record(v.string(), v.array(v.string()))),
});
export type UserInfo = v.InferOutput<typeof UserInfoSchema>;

export interface PodRef {
  namespace: string;
  name: string;
  uid: string;
}

export interface Caller {
  /** Equal for two requests that admission cannot tell apart. Tokens rotate, so theirs is left out. */
  id: string;
  user: UserInfo;
  pod?: PodRef;
}

export function shortHash(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 20);
}

export function isServiceAccount({ username }: UserInfo): boolean {
  return username.startsWith('system:serviceaccount:');
}

export function callerOf(user: UserInfo): Caller {
  const namespace = /^system:serviceaccount:([^:]+):/.exec(user.username)?.[1];
  const name = user.extra?.['authentication.kubernetes.io/pod-name']?.[0];
  const uid = user.extra?.['authentication.kubernetes.io/pod-uid']?.[0];
  const pod = namespace && name && uid ? { namespace, name, uid } : undefined;
  return { id: shortHash(`${user.username}\n${pod?.uid ?? ''}`), user, pod };
}

export function describeCaller(caller: Caller | undefined): string {
  if (!caller) return 'an unknown caller';
  return caller.user.username + (caller.pod ? ` (pod ${caller.pod.namespace}/${caller.pod.name})` : '');
}
