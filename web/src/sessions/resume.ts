export interface Resumable {
  sid: string;
  cwd?: string;
  config_dir?: string;
  model?: string;
  effort?: string;
}

/** Naming the default home would make Claude Code look for its settings elsewhere. */
const DEFAULT_HOME = /^(\/home\/[^/]+|\/Users\/[^/]+|\/root)\/\.claude$/;

/** The shell command that takes a session up again, as it last ran. */
export function resumeCommand({ sid, cwd, config_dir, model, effort }: Resumable): string {
  const words: string[] = [];
  if (cwd?.startsWith("/")) words.push("cd", quoted(cwd), "&&");
  if (config_dir && !DEFAULT_HOME.test(config_dir)) words.push(`CLAUDE_CONFIG_DIR=${quoted(config_dir)}`);
  words.push("claude", "--resume", quoted(sid));
  for (const [option, value] of Object.entries({ model, effort })) {
    if (value && !value.startsWith("-")) words.push(`--${option}`, quoted(value));
  }
  return words.join(" ");
}

/** A terminal obeys a pasted control character even in quotes, and fish reads backslashes there. */
export function quoted(word: string): string {
  if (/^[\w./:@+-]+$/.test(word)) return word;
  return `'${word.replace(/\p{Cc}/gu, "\ufffd").replace(/['\\]/g, "'\\$&'")}'`;
}
