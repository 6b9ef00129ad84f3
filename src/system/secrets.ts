/** For quoting a service or a command, which may repeat what it was given. */
export function withoutSecrets(text: string, secrets: readonly (string | undefined)[]): string {
  return secrets.reduce<string>(
    (rest, secret) => (secret ? rest.replaceAll(secret, '[hidden]') : rest),
    text,
  );
}

export function holdsPassword(address: string): boolean {
  return URL.canParse(address) && new URL(address).password !== '';
}
