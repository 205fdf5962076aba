import type { Recovery } from '../controllers/recovery.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Decode } from '../cluster/records.js';
import type { Heartbeat } from './heartbeat.js';

/** What a review is given. */
export interface Context extends Cluster {
  decode: Decode;
  heartbeat: Heartbeat;
  recovery: Pick<Recovery, 'markFailed'>;
}
