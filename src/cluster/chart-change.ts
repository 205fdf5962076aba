import type { Contents } from '../helm/contents.js';
import { installedRevision, type ReleaseId, type Revision } from '../helm/record.js';
import { judgeChartChange, REPLACE_WITH, type ChartReplaced } from '../validators/chart-replaced.js';
import type { Records } from './records.js';

/** Whether an upgrade of this head to `next` replaces the chart unconfirmed. `label` is the new record's confirmation. */
export async function findChartReplaced(
  records: Records,
  id: ReleaseId,
  head: Revision | undefined,
  next: Pick<Contents, 'chart' | 'target' | 'objects'>,
  label: string | undefined,
): Promise<ChartReplaced | undefined> {
  const installed = installedRevision(records.history(id, head));
  if (!head || !installed || (await records.summary(id, installed))?.chart === next.chart) return undefined;
  const [current, annotations] = await Promise.all([
    records.contents(id, installed),
    records.annotationsOf(id, head.revision),
  ]);
  return current && judgeChartChange(id, head.revision, current, next, [label, annotations?.[REPLACE_WITH]]);
}
