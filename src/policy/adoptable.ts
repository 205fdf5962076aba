import { groupOf } from '../helm/object.js';
import { isGenerated } from './adoption.js';
import type { Settings } from './settings.js';

/** Whether the chart lets the server patch this resource. Without that it can neither adopt nor mark an object. */
export function isAdoptable({ adoptable }: Settings, kind: { apiVersion: string; plural: string }): boolean {
  const group = groupOf(kind.apiVersion);
  const granted = Object.hasOwn(adoptable, group) ? adoptable[group] : [];
  return granted?.some((plural) => plural === kind.plural || plural === '*') ?? false;
}

/** What to do about a resource that the server may not patch. `name` is like `widgets.example.com`. */
export function adviceToGrant(
  resource: { apiVersion: string; kind: string; namespaced: boolean },
  name: string,
): string {
  if (isGenerated(resource) || groupOf(resource.apiVersion) === 'admissionregistration.k8s.io')
    return 'use helm-guard adopt';
  const rule = resource.namespaced ? '' : ' and a rule to adopt.clusterRules';
  return `add ${name} to the chart value adopt.resources${rule}, or use helm-guard adopt`;
}
