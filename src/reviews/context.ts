import type { Recovery } from '../controllers/recovery.js';
import type { Cluster } from '../kube/cluster.js';
import type { Decode } from '../kube/records.js';
import type { Heartbeat } from './heartbeat.js';

/** What a review is given. */
export interface Context extends Cluster {
  decode: Decode;
  heartbeat: Heartbeat;
  recovery: Pick<Recovery, 'markFailed'>;
}
