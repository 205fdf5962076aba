/** How long `run` waits for a release. It stands alone so that `--help` loads no library for it. */
export const DEFAULT_MAX_WAIT = 3_600_000;
