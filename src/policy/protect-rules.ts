import { isMapping } from '../helm/object.js';
import type { Operation } from '../helm/record.js';
import { readEach, readFields, readList, readYamlList, RuleError } from './rule-text.js';

export const OPERATIONS: readonly Operation[] = ['install', 'upgrade', 'rollback', 'uninstall'];

/** Refuses some operations on some releases. */
export interface ProtectRule {
  releases: string[];
  operations: readonly Operation[];
  except: { users: string[]; groups: string[] };
  until?: number;
  reason?: string;
}

const FIELDS = ['releases', 'operations', 'except', 'until', 'reason'];
const MAX_REASON = 200;
const TIME = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)$/i;

function readOperations(value: unknown): readonly Operation[] {
  const pattern = new RegExp(`^(${OPERATIONS.join('|')})$`, 'i');
  const named = readList(value, 'operations', pattern, `of ${OPERATIONS.join(', ')}`);
  return OPERATIONS.filter((operation) => named?.some((name) => name.toLowerCase() === operation) ?? true);
}

function readExcept(value: unknown): ProtectRule['except'] {
  if (value !== undefined && !isMapping(value)) throw new RuleError('except must hold users or groups');
  const { users, groups } = readFields(value ?? {}, ['users', 'groups']);
  return {
    users: readList(users, 'except.users', /\S/, 'user names, which may use * and ?') ?? [],
    groups: readList(groups, 'except.groups', /\S/, 'group names, which may use * and ?') ?? [],
  };
}

/** A time without its zone would mean another moment to each reader, so it is refused. */
function readUntil(value: unknown): number | undefined {
  if (value === undefined) return undefined;
  const [text = '', day = ''] = (typeof value === 'string' && TIME.exec(value)) || [];
  const time = Date.parse(text.toUpperCase());
  // JavaScript reads 30 February as a day in March.
  if (Number.isNaN(time) || !new Date(day).toISOString().startsWith(day))
    throw new RuleError('until must be a date and time with its zone, such as 2027-01-10T00:00:00Z');
  return time;
}

function readRule(raw: unknown): ProtectRule {
  const { releases, operations, except, until, reason } = readFields(raw, FIELDS);
  const globs = readList(releases, 'releases', /^[a-z0-9.*?-]+$/i, 'release names, which may use * and ?');
  if (!globs) throw new RuleError('it needs releases, such as ["*"]');
  if (reason !== undefined && (typeof reason !== 'string' || reason.length > MAX_REASON))
    throw new RuleError(`reason must be text of up to ${MAX_REASON} characters`);
  return {
    releases: globs.map((glob) => glob.toLowerCase()),
    operations: readOperations(operations),
    except: readExcept(except),
    until: readUntil(until),
    reason: reason?.trim().replace(/\s+/g, ' '),
  };
}

export function parseProtectRules(text: string): ProtectRule[] {
  return readEach(readYamlList(text), '- releases: [NAME]', readRule);
}
