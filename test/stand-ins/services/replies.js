// A service returns its reply as a value, so that a fault can damage it before it is sent.
export const text = (body, status = 200, type = 'text/plain') => ({
  status,
  headers: { 'content-type': type },
  body,
});

export const json = (value, status = 200, type = 'application/json') =>
  text(JSON.stringify(value), status, type);

export function send(response, { status, headers, body }) {
  response.writeHead(status, headers).end(body);
}
