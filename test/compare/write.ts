/** One write request of Helm or kubectl. */
export interface Write {
  method: string;
  target: 'record' | 'object' | 'hook';
  /** As in `State`. */
  name: string;
  revision?: number;
  /** The status that it gives a record. */
  status?: string;
}

export interface Answer {
  code: number;
  body: string;
}

export interface Answered extends Write {
  /** Tells this request from the run's others, and is the same in both worlds. */
  key: string;
  answer: Answer;
  /** The operation that this write opened, if any. */
  opened?: string;
}

const PATH = /\/namespaces\/[^/]+\/([^/?]+)(?:\/([^/?]+))?/;
const RECORD = /sh\.helm\.release\.v1\.(\w+\.v(\d+))/;
/** Helm sends its records as JSON or as protobuf. In both, a label's value closely follows its key. */
const STATUS =
  /status\W{2,3}(pending-(?:install|upgrade|rollback)|deployed|failed|superseded|uninstalling|uninstalled)/;

export function parseWrite(method: string, url: string, body: Buffer): Write {
  const [, plural, named] = PATH.exec(url) ?? [];
  const text = body.toString('latin1');
  const [, record, revision] = RECORD.exec(named ?? text) ?? [];
  if (record)
    return {
      method,
      target: 'record',
      name: record,
      revision: Number(revision),
      status: STATUS.exec(text)?.[1],
    };
  const target = plural === 'jobs' || plural === 'serviceaccounts' ? 'hook' : 'object';
  return { method, target, name: `${plural}/${named ?? JSON.parse(text).metadata.name}` };
}

export function describeWrite({ method, name, status }: Write): string {
  return [method, name, status].filter(Boolean).join(' ');
}

export function isStored({ answer }: Answered): boolean {
  return answer.code < 300;
}

/** Helm 4 creates with a PATCH, which is answered with 201 too. */
export function startsJob({ name, answer }: Answered): boolean {
  return name.startsWith('jobs/') && answer.code === 201;
}

/** The guard's refusal, if the answer is one. */
export function refusalOf({ answer }: Answered): { code: string; text: string } | undefined {
  const code = answer.code >= 400 && /\[helm-guard:(\w+)]/.exec(answer.body)?.[1];
  return code ? { code, text: JSON.parse(answer.body).message } : undefined;
}
