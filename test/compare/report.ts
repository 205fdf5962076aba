import type { Verdict } from './compare.js';
import { describeStep } from './scenario.js';
import { differences } from './state.js';
import type { Outcome } from './world.js';
import { describeWrite, refusalOf } from './write.js';

function describeOutcome(world: string, outcome: Outcome): string[] {
  const { end, writes, before, after, run } = outcome;
  const sent = writes.map(
    (write) => `${describeWrite(write)} ${refusalOf(write)?.code ?? write.answer.code}`,
  );
  const error = end === 'exit 1' && /^error.*/im.exec(run.result!.stderr)?.[0];
  return [
    `     ${world}: ${end}${error ? `, ${error.slice(0, 200)}` : ''}`,
    `       writes: ${sent.join(', ') || 'none'}`,
    `       changes: ${differences(before, after).join(', ') || 'none'}`,
  ];
}

/** The steps that were taken and the problem. `verbose` adds what each step did in each world. */
export function describeVerdict({ index, guarded, plain, problem }: Verdict, verbose = false): string {
  const steps = guarded.flatMap((outcome, at) => {
    const line = `  ${at + 1}. ${describeStep(outcome.step)}`;
    if (!verbose) return [`${line} => ${outcome.end}`];
    return [
      line,
      ...describeOutcome('guarded', outcome),
      ...(plain[at] ? describeOutcome('plain', plain[at]) : []),
    ];
  });
  const title = `Scenario ${index}: ${problem?.kind ?? 'good'}`;
  return [title, ...steps, ...(problem ? [`  Reason: ${problem.detail}`] : [])].join('\n');
}
