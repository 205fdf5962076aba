// Every duration that the lock and the liveness verdict depend on, in milliseconds.

/** The API server stores a write within 34 s or never, and other webhooks can take most of that time. */
export const STORE_LIMIT = 34_000;

/** Most writes are stored at once. So a run that meets a starting one waits this long to see which it was. */
export const RACE_WAIT = 2000;

/** Helm starts its clean-up right after its `failed` write, and each of its deletes renews this time. */
export const CLEANUP_TIME = 5000;

/** A run that is on its way out sends its last requests one after another, and each may take `STORE_LIMIT`. */
export const NEXT_REQUEST = 60_000;

/** Helm does not store its `--timeout`, so a run that lost the lock, or was refused it, may come back many hours later. */
export const FENCE_TIME = 86_400_000;

/** Helm stamps a record moments before it writes it. A record with an older stamp comes from a backup. */
export const BACKUP_AGE = 600_000;

/** The holder's object writes are noted in the lock this often, or four times per `stale-after` if that is sooner. */
export const HEARTBEAT = 10_000;

/** Helm polls every 2 s, so a living one does not sit this long before a release that is ready. */
export const READY_SILENCE = 120_000;

/** A kubelet may report a container's start this late. */
export const STATUS_LAG = 60_000;

/** The API server cuts its timestamps to whole seconds. */
export const TIMESTAMP_STEP = 1000;
