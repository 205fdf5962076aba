import { request, type IncomingMessage, type RequestOptions } from 'node:http';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { FIELD_MANAGER, type KubeObject } from '../helm/object.js';
import type { Connection } from './connection.js';

const PAGE_SIZE = 500;
const FIRST_RETRY = 100;

export interface Cause {
  reason?: string;
  message?: string;
  field?: string;
}

/** Something that helm-guard depends on did not do its part. Any other error is a fault in helm-guard's own code. */
export class Unavailable extends Error {}

export class ApiError extends Unavailable {
  /** The HTTP status, or 0 if no answer came. */
  readonly status: number;
  readonly causes: Cause[];

  constructor(status: number, message: string, causes: Cause[] = []) {
    super(message);
    this.status = status;
    this.causes = causes;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** For `.catch`: turns the given statuses into "nothing". */
export function ignoring(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasStatus(error, ...statuses)) throw error;
    return undefined;
  };
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export interface Call {
  query?: Record<string, string | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  timeout?: number;
  signal?: AbortSignal;
  onWarning?: (warning: string) => void;
}

export interface List<T> {
  metadata: { resourceVersion?: string; continue?: string };
  items: T[] | null;
}

export const METADATA = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json';
export const METADATA_LIST =
  'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';

function readBody(response: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    response.on('data', (chunk: Buffer) => chunks.push(chunk));
    response.on('end', () => resolve(Buffer.concat(chunks).toString()));
    response.on('error', () => reject(new ApiError(0, "the API server's answer was cut off")));
  });
}

async function failure(response: IncomingMessage): Promise<ApiError> {
  const body = await readBody(response);
  const isStatus = response.headers['content-type']?.startsWith('application/json');
  const status = isStatus ? (JSON.parse(body) as { message?: string; details?: { causes?: Cause[] } }) : {};
  const code = response.statusCode ?? 0;
  return new ApiError(code, status.message ?? `the API server answered ${code}`, status.details?.causes);
}

/** Plain HTTP to the API server. Every call has a deadline. */
export class Kube {
  readonly connection: Connection;
  readonly #timeout: number;
  readonly #onCall?: (method: string) => void;

  constructor(connection: Connection, timeout: number, onCall?: (method: string) => void) {
    this.#onCall = onCall;
    this.connection = connection;
    this.#timeout = timeout;
  }

  async call<T = KubeObject>(method: string, path: string, call: Call = {}): Promise<T> {
    return JSON.parse(await readBody(await this.#open(method, path, call))) as T;
  }

  find<T = KubeObject>(path: string, call?: Call): Promise<T | undefined> {
    return this.call<T>('GET', path, call).catch(ignoring(404));
  }

  /** Page by page, so that memory follows the page and not the collection. */
  async *pages<T = KubeObject>(path: string, call: Call = {}): AsyncGenerator<List<T>> {
    let next: string | undefined;
    do {
      const query = { limit: String(PAGE_SIZE), ...call.query, continue: next };
      const page = await this.call<List<T>>('GET', path, { ...call, query });
      next = page.metadata.continue;
      yield page;
    } while (next);
  }

  async *list<T = KubeObject>(path: string, call?: Call): AsyncGenerator<T> {
    for await (const page of this.pages<T>(path, call)) yield* page.items ?? [];
  }

  /** Resolves when the server ends the stream, and rejects if it breaks or outlives its deadline. */
  async stream(path: string, call: Call, onOpen: () => void, onLine: (line: string) => void): Promise<void> {
    const response = await this.#open('GET', path, call);
    onOpen();
    try {
      for await (const line of createInterface({ input: response })) onLine(line);
    } finally {
      if (!response.complete) response.destroy();
    }
  }

  async #open(method: string, path: string, call: Call): Promise<IncomingMessage> {
    const options = await this.#credentials();
    // A credential plugin may wait for a person, so the time for credentials does not count.
    const deadline = Date.now() + (call.timeout ?? this.#timeout);
    let response = await this.#send(method, path, call, options, deadline);
    if (response.statusCode === 401) {
      response.resume();
      this.connection.reload();
      const left = deadline - Date.now();
      const renewed = await this.#credentials();
      response = await this.#send(method, path, call, renewed, Date.now() + left);
    }
    // A busy API server asks for a second's pause, but a review has only a few, so the first retries come sooner.
    for (let pause = FIRST_RETRY; response.statusCode === 429 && Date.now() + pause < deadline; pause *= 2) {
      response.resume();
      await sleep(pause, undefined, { signal: call.signal });
      response = await this.#send(method, path, call, await this.#credentials(), deadline);
    }
    for (const warning of call.onWarning ? (response.headersDistinct.warning ?? []) : [])
      call.onWarning?.(warning);
    if ((response.statusCode ?? 0) >= 300) throw await failure(response);
    return response;
  }

  #credentials(): Promise<RequestOptions> {
    return this.connection.options().catch((error: unknown) => {
      throw new Unavailable(`cannot get credentials: ${messageOf(error)}`);
    });
  }

  async #send(
    method: string,
    path: string,
    call: Call,
    options: RequestOptions,
    deadline: number,
  ): Promise<IncomingMessage> {
    const { host, pathname } = this.connection.server;
    const query = Object.entries(call.query ?? {}).filter((entry): entry is [string, string] => !!entry[1]);
    const body = call.body === undefined ? undefined : Buffer.from(JSON.stringify(call.body));
    const headers = {
      ...(options.headers as object),
      'user-agent': FIELD_MANAGER,
      accept: call.accept ?? 'application/json',
      ...(body && { 'content-type': call.contentType ?? 'application/json', 'content-length': body.length }),
    };
    const target = `${pathname.replace(/\/$/, '')}${path}?${new URLSearchParams(query).toString()}`;
    this.#onCall?.(method);
    return new Promise((resolve, reject) => {
      let answered = false;
      const outgoing = request(
        { ...options, method, path: target, headers, signal: call.signal },
        (response) => {
          answered = true;
          resolve(response);
        },
      );
      const timer = setTimeout(() => {
        outgoing.destroy(new Error('no answer in time'));
        this.connection.dropIdle();
      }, deadline - Date.now());
      outgoing.on('close', () => clearTimeout(timer));
      outgoing.on('error', (error: NodeJS.ErrnoException) => {
        if (answered) return;
        // A kept-alive connection may have been closed under us. All our writes are conditional.
        const stale = outgoing.reusedSocket && (error.code === 'ECONNRESET' || error.code === 'EPIPE');
        if (stale) resolve(this.#send(method, path, call, options, deadline));
        else
          reject(new ApiError(0, `cannot reach the API server at ${host}: ${error.message || error.code}`));
      });
      outgoing.end(body);
    });
  }
}
