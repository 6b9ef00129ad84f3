/** A word that a POSIX shell reads back as exactly this text. */
export function quote(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

/** A command as a person would type it. */
export function commandLine(words: readonly string[]): string {
  return words.map((word) => (/^[\w./:=+,@%-]+$/.test(word) ? word : quote(word))).join(' ');
}
