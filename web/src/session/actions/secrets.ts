// The same rules as `ccmsg env` has.

const SECRET_NAME =
  /key|token|secret|pass|_pwd|_pw$|_pat$|cred|auth|cookie|private|signature|salt|dsn|webhook|headers|connection_?string/i;

const SECRET_VALUES = [
  /:\/\/[^/\s]*@/,
  /(password|pwd|secret|token|key|sig)"?\s*[=:]/i,
  /bearer\s|-----BEGIN/i,
  /\b(sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|npm|hf)[-_][\w-]{8,}/i,
  /\bAKIA[A-Z0-9]{12,}|[a-z0-9+]{24,}/i,
];

export function looksSecret(name: string, value: string): boolean {
  return value !== "" && (SECRET_NAME.test(name) || SECRET_VALUES.some((pattern) => pattern.test(value)));
}
