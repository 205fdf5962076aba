#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Argument, Command, CommanderError, InvalidArgumentError, Option } from 'commander';
import { printable } from '../findings/messages.js';
import { parseDuration } from '../policy/duration.js';
import { DEFAULT_MAX_WAIT } from './support/defaults.js';
import type { Flag } from './support/helm-args.js';
import { COULD_NOT_RUN } from './support/output.js';

// Each command is loaded when it runs, so that none pays for the libraries of another.

const { version, description } = createRequire(import.meta.url)('../../package.json') as Record<
  string,
  string
>;
const program = new Command('helm-guard')
  .description(description ?? '')
  .version(version ?? '')
  .exitOverride()
  .addHelpText('after', '\nExit codes: 0 fine, 1 findings, 2 could not run.');

function port(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError('It must be a port number.');
  return Number(text);
}

function duration(text: string): number {
  const parsed = parseDuration(text);
  if (parsed === undefined) throw new InvalidArgumentError('It must be a duration such as 90s or 1h30m.');
  return parsed;
}

function define(usage: string, summary: string, ...examples: string[]): Command {
  return program
    .command(usage)
    .showHelpAfterError(usage.includes('helm') ? "Helm's own flags go after --" : false)
    .description(summary)
    .addHelpText('after', `\nExamples:\n${examples.map((example) => `  helm-guard ${example}`).join('\n')}`);
}

/** Each is passed on to Helm under the name that it has there. */
const TARGET_OPTIONS = [
  ['--kubeconfig <file>', 'the kubeconfig to use'],
  ['--context <name>', 'the kubeconfig context'],
  ['--kube-context <name>', 'the same, as Helm spells it'],
  ['--kube-as-user <name>', 'the user to impersonate'],
  ['--kube-as-group <name>', 'a group to impersonate; repeatable'],
  ['--kube-token <token>', 'the bearer token'],
  ['--kube-apiserver <url>', "the API server's address"],
  ['--kube-ca-file <file>', "the API server's certificate authority"],
  ['--kube-tls-server-name <name>', "the name to expect in the API server's certificate"],
  ['--kube-insecure-skip-tls-verify [boolean]', "do not verify the API server's certificate"],
] as const;

function client(usage: string, summary: string, ...examples: string[]): Command {
  const command = define(usage, summary, ...examples);
  const target: Flag[] = [];
  for (const [flags, help] of TARGET_OPTIONS) {
    const option = new Option(flags, help);
    const name = option.name() === 'context' ? '--kube-context' : `--${option.name()}`;
    if (option.optional) option.choices(['true', 'false']);
    command
      .addOption(option)
      .on(`option:${option.name()}`, (value: string | null) =>
        target.push({ name, value: value ?? undefined }),
      );
  }
  return command
    .setOptionValue('target', target)
    .addHelpText('after', "\nHelm's HELM_KUBE* variables, HTTPS_PROXY and NO_PROXY apply as they do to Helm.")
    .addOption(
      new Option('-n, --namespace <name>', "the namespace; by default the context's").env('HELM_NAMESPACE'),
    )
    .addOption(
      new Option('-o, --output <format>', 'how to print').choices(['table', 'json']).default('table'),
    );
}

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];
const FILE = [
  '-f, --filename <file>',
  'a rendered manifest, or - for standard input; repeatable',
  collect,
] as const;
const exit = (code: number): void => void (process.exitCode = code);

client(
  'check <release> [chart-and-helm-flags...]',
  'show every conflict that an install or upgrade would meet',
  'check web ./chart -n shop -- -f values.yaml',
  'check web -n shop -f manifest.yaml -o json',
)
  .option(...FILE)
  .action(async (release, chart, options) =>
    exit(await (await import('./check.js')).check(release, chart, options)),
  );

client(
  'adopt <release> [chart-and-helm-flags...]',
  "give a manifest's existing objects to a release",
  'adopt cilium cilium/cilium -n kube-system --dry-run -- --version 1.18.0',
  'adopt base-logging ./logging -n logs --from app-logging',
)
  .option(...FILE)
  .option('--from <release>', 'also take objects of this NAME or NAMESPACE/NAME; repeatable', collect)
  .option('--dry-run', 'check everything and change nothing')
  .action(async (release, chart, options) =>
    exit(await (await import('./adopt.js')).adopt(release, chart, options)),
  );

client(
  'scan [release]',
  'find stuck, corrupt, contested and churning releases',
  'scan -A',
  'scan web -n shop -o json',
)
  .option('-A, --all-namespaces', 'scan the whole cluster')
  .action(async (release, options) => exit(await (await import('./scan.js')).scan(release, options)));

client(
  'status [release]',
  'show who holds a release, what it waits for, and what to do',
  'status web -n shop',
  'status -A',
)
  .option('-A, --all-namespaces', 'look at the whole cluster')
  .action(async (release, options) => exit(await (await import('./status.js')).status(release, options)));

client(
  'repair <release>',
  'mend what scan finds, where there is one safe answer',
  'repair web -n shop --dry-run',
  'repair web -n shop --yes',
)
  .option('--dry-run', 'show the plan and change nothing')
  .option('-y, --yes', 'also delete leftover objects without asking')
  .action(async (release, options) => exit(await (await import('./repair.js')).repair(release, options)));

client(
  'unlock <release>',
  'mark a dead operation failed now',
  'unlock web -n shop',
  'unlock web -n shop --force',
  'unlock web -n shop --fence',
)
  .option('--force', 'even if its holder shows life')
  .addOption(
    new Option('--fence', 'lift the fences of runs that you know to be dead instead').conflicts('force'),
  )
  .action(async (release, options) => exit(await (await import('./unlock.js')).unlock(release, options)));

client(
  'run <helm-args...>',
  'wait for the release to be free, run Helm, and unlock if that Helm dies',
  'run -- upgrade --install web ./chart -n shop --wait',
  'run --max-wait 10m -- uninstall web -n shop',
)
  .addOption(
    new Option('--max-wait <duration>', 'how long to wait for the release')
      .argParser(duration)
      .default(DEFAULT_MAX_WAIT, '1h'),
  )
  .option('--no-check', 'skip the check for conflicts')
  .action(async (args, options) => exit(await (await import('./run.js')).run(args, options)));

client('doctor', 'prove that the webhook is in effect', 'doctor', 'doctor -n kube-system').action(
  async (options) => exit(await (await import('./doctor.js')).doctor(options)),
);

define(
  'serve',
  'run the webhook',
  'serve --host 127.0.0.1 --port 8443 --health-port 8080 --namespace helm-guard',
)
  .option('--kubeconfig <file>', 'the kubeconfig to use')
  .addOption(new Option('--context <name>', 'the kubeconfig context').env('HELM_KUBECONTEXT'))
  .option('--host <address>', 'the address to listen on', '0.0.0.0')
  .option('--port <port>', 'HTTPS, for reviews', port, 10_250)
  .option('--health-port <port>', 'HTTP, for /healthz, /readyz and /metrics', port, 8080)
  .option('-n, --namespace <name>', "the chart's namespace", 'helm-guard')
  .action(async (options) => (await import('./serve.js')).serveUntilStopped(options));

program
  .command('certs <directory>')
  .description('make a CA and a serving certificate, for certificates.source=secret')
  .option('-n, --namespace <name>', "the chart's namespace", 'helm-guard')
  .option('--host <name>', 'the host of webhook.url, in place of the Service; repeatable', collect)
  .option('--lifetime <duration>', "the serving certificate's", duration, parseDuration('365d'))
  .addHelpText('after', '\nExamples:\n  helm-guard certs ./tls --lifetime 90d')
  .action(async (directory, options) => (await import('./certs.js')).certs(directory, options));

define(
  'completion',
  'print a script that completes commands, flags and releases',
  'completion bash >> ~/.bashrc',
)
  .addArgument(new Argument('<shell>').choices(['bash', 'zsh', 'fish']))
  .action(async (shell) => (await import('./completion.js')).printScript(shell));

program
  .command('__complete [words...]', { hidden: true })
  .action(async (words) => (await import('./completion.js')).complete(program, words));

// A reader such as `head` may close the pipe early, which is no error.
process.stdout.on('error', (error: NodeJS.ErrnoException) => error.code === 'EPIPE' || exit(COULD_NOT_RUN));
try {
  await program.parseAsync();
} catch (error) {
  const said = error instanceof CommanderError;
  const lines = (error instanceof Error ? error.message : String(error)).split('\n');
  if (!said) console.error(`helm-guard: ${lines.map(printable).join('\n')}`);
  exit(said && error.exitCode === 0 ? 0 : COULD_NOT_RUN);
}
