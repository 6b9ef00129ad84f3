/** One line that cannot drive a terminal or turn the text around it, whoever wrote it. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, ' ');
}

export function printableLines(text: string): string {
  return text.split('\n').map(printable).join('\n');
}
