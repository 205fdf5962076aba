import { groupOf } from '../helm/object.js';
import type { Settings } from './settings.js';

/** Whether the chart lets the server patch this resource. Without that it can neither adopt nor mark an object. */
export function isAdoptable({ adoptable }: Settings, kind: { apiVersion: string; plural: string }): boolean {
  const group = groupOf(kind.apiVersion);
  const granted = Object.hasOwn(adoptable, group) ? adoptable[group] : [];
  return granted?.some((plural) => plural === kind.plural || plural === '*') ?? false;
}

/** `resource` is a name such as `widgets.example.com`. */
export function adviceToGrant(resource: string): string {
  return `add ${resource} to the chart value adopt.resources, or use helm-guard adopt`;
}
