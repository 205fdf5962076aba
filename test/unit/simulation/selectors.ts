import type { Resource } from './store.js';

function meets(term: string, values: Record<string, string | undefined>): boolean {
  const [, not, key, operator, value] = /^(!?)([\w./-]+)(?:(!=|==?)([\w./-]*))?$/.exec(term) ?? [];
  if (!key) throw new TypeError(`the simulator does not know the selector ${term}`);
  if (!operator) return (values[key] === undefined) === (not === '!');
  return (values[key] === value) !== (operator === '!=');
}

/** Whether an object matches a query's label and field selectors. */
export function selects(query: Record<string, string | undefined>, { metadata }: Resource): boolean {
  const fields = { 'metadata.name': metadata.name, 'metadata.namespace': metadata.namespace };
  const all = (selector: string | undefined, values: Record<string, string | undefined>): boolean =>
    !selector || selector.split(',').every((term) => meets(term, values));
  return all(query.labelSelector, metadata.labels ?? {}) && all(query.fieldSelector, fields);
}
