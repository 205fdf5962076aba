// Every duration that the lock and the liveness verdict depend on, in milliseconds.

/** The API server stores a write within 34 s or never, and other webhooks can take most of that time. */
export const STORE_LIMIT = 34_000;

/** Most writes are stored at once, so a request that meets a starting run waits this long for that to happen. */
export const RACE_WAIT = 2000;

/** Meanwhile it looks this often, which is about the time of one write. */
export const RACE_POLL = 25;

/** An uninstall's deletes reuse a lock that was read this recently, so a fence may take this long to stop them. */
export const CONFIRMED_TIME = 250;

/** Most operations end sooner than this. Only longer ones are worth a look by recovery, and a write to note that they are holding. */
export const BRIEF_OPERATION = 2000;

/** Helm starts its clean-up right after its `failed` write, and each of its deletes renews this time. */
export const CLEANUP_TIME = 5000;

/** A run that is on its way out sends its last requests one after another, and each may take `STORE_LIMIT`. */
export const NEXT_REQUEST = 60_000;

/** Helm does not store its `--timeout`, so a run that lost the lock, or was refused it, may come back many hours later. */
export const FENCE_TIME = 86_400_000;

/** Helm stamps a record moments before it writes it. A record with an older stamp comes from a backup. */
export const BACKUP_AGE = 600_000;

/** Noting a run's object writes costs a Lease write, so it is done seldom, yet well within the silence it is allowed. */
export function activityInterval(allowedSilence: number): number {
  return Math.min(10_000, allowedSilence / 4);
}

/** Progress is a comparison of samples, so several are taken within `stale-after`. Each reads all the workloads. */
export function sampleInterval(staleAfter: number): number {
  return Math.min(15_000, staleAfter / 5);
}

/** A holder's pod is polled this often, since watching every pod of the cluster would cost far more. */
export const POD_POLL = 2000;

/** A dead operation that must be left needs a person, who gains nothing from being told more often. */
export const STUCK_RECHECK = 600_000;

/** Waiting this long after a change lets a pipeline's next command reuse the Lease, and one replica do the tidying. */
export const SETTLE_DELAY = 200;

/** Helm polls every 2 s, so a living one does not sit this long before a release that is ready. */
export const READY_SILENCE = 120_000;

/** `helm-guard run` rewrites its open record this often. */
export const RUN_HEARTBEAT = 3000;

/** After this long without a beat its job has vanished. One beat may wait out a webhook's timeout. */
export const HEARTBEAT_LOST = 12_000;

/** An outage of the API server stops the beats too, so recovery looks once more after this long. */
export const HEARTBEAT_RECHECK = 3000;

/** An operation is reported once it has shown no life for this long. Five minutes is Helm's default `--timeout`. */
export function reportedSilence(staleAfter: number): number {
  return Math.min(300_000, staleAfter / 2);
}

/** A kubelet may report a container's start this late. */
export const STATUS_LAG = 60_000;

/** The API server cuts its timestamps to whole seconds. */
export const TIMESTAMP_STEP = 1000;
