import { UnreadableRecord } from '../helm/payload.js';
import { ON_THIS_THREAD, type RecordTasks } from '../helm/tasks.js';

export interface Job {
  task: keyof RecordTasks;
  args: unknown[];
}

/** An error's class does not cross threads, so the cause of an unreadable record goes back as text. */
export type Result = { value: unknown } | { unreadable: string };

/** The worker thread's entry. */
export default async function work({ task, args }: Job): Promise<Result> {
  try {
    return { value: await Reflect.apply(ON_THIS_THREAD[task], undefined, args) };
  } catch (error) {
    if (error instanceof UnreadableRecord) return { unreadable: error.message };
    throw error;
  }
}
