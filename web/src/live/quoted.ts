/** A terminal obeys a pasted control character even in quotes, and fish reads backslashes there. */
export function quoted(word: string): string {
  if (/^[\w./:@+-]+$/.test(word)) return word;
  return `'${word.replace(/\p{Cc}/gu, "\ufffd").replace(/['\\]/g, "'\\$&'")}'`;
}
