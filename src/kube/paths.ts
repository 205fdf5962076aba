/** The URL path of a collection or, with a name, of one object. Names stay text whatever they hold. */
export function pathOf(apiVersion: string, plural: string, namespace?: string, name?: string): string {
  const root = apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
  const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  return `${root}${scope}/${plural}${name ? `/${encodeURIComponent(name)}` : ''}`;
}

export function byName(name: string): string {
  return `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
}

/** Whether the API server could hold an object of this name at all. */
export function isPathSegment(name: string): boolean {
  return name.length <= 512 && name !== '.' && name !== '..' && !/[/%]/.test(name);
}

export const VALIDATING = pathOf('admissionregistration.k8s.io/v1', 'validatingwebhookconfigurations');
export const MUTATING = pathOf('admissionregistration.k8s.io/v1', 'mutatingwebhookconfigurations');
