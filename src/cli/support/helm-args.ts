/** Helm's flags by every spelling, such as `-n` and `--namespace`. */
export type FlagTable = Map<string, { name: string; takesValue: boolean }>;

export interface Flag {
  /** The long name, with its dashes. */
  name: string;
  value?: string;
}

export interface HelmArgs {
  words: string[];
  flags: Flag[];
}

/** Reads the flags from a command's help, so that no table of ours lags behind Helm's. */
export function readFlagTable(help: string): FlagTable {
  const table: FlagTable = new Map();
  for (const [, short, name = '', type] of help.matchAll(/^ {2,6}(?:(-\w), )?(--[\w-]+)(?: (\S+))? {2,}/gm)) {
    // A type like `string[="client"]` has an optional value, which must follow an equals sign.
    const flag = { name, takesValue: type !== undefined && !type.includes('[=') };
    table.set(name, flag).set(short ?? name, flag);
  }
  return table;
}

export function parseHelmArgs(args: string[], table: FlagTable): HelmArgs {
  const parsed: HelmArgs = { words: [], flags: [] };
  const rest = [...args];
  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    const [, spelling, joined] = /^(--[^=]+)(?:=(.*))?$/s.exec(arg) ?? /^(-\w)(?:=?(.+))?$/s.exec(arg) ?? [];
    if (arg === '--') parsed.words.push(...rest.splice(0));
    else if (!spelling) parsed.words.push(arg);
    else {
      const { name = spelling, takesValue } = table.get(spelling) ?? {};
      if (joined && !takesValue && spelling.length === 2 && !arg.includes('=')) rest.unshift(`-${joined}`);
      const value = takesValue ? (joined ?? rest.shift()) : arg.includes('=') ? joined : undefined;
      parsed.flags.push({ name, value });
    }
  }
  return parsed;
}

export function isWellFormed({ name, value }: Flag, table: FlagTable): boolean {
  const known = table.get(name);
  return known !== undefined && (value !== undefined || !known.takesValue);
}

export function spell(flags: Flag[]): string[] {
  return flags.map(({ name, value }) => (value === undefined ? name : `${name}=${value}`));
}

export function valueOf(flags: Flag[], name: string): string | undefined {
  return flags.findLast((flag) => flag.name === name)?.value;
}

export function isSet(flags: Flag[], name: string): boolean {
  const flag = flags.findLast((candidate) => candidate.name === name);
  return flag !== undefined && !/^(false|f|0|none)$/i.test(flag.value ?? '');
}
