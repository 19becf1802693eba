import { listen } from '../support/listeners.ts'

/** A server whose `handle` gets `{ method, url, headers, body }` and gives `{ status, headers, body }`. */
export function serveDouble(handle) {
  return listen(async (request, raw, response) => {
    const text = raw.toString()
    const call = { method: request.method, url: new URL(request.url, 'http://double'), headers: request.headers }
    const answer = await Promise.resolve({ ...call, raw, body: /^[[{]/.test(text) ? JSON.parse(text) : undefined })
      .then(handle)
      .catch((error) => ({ status: 599, body: `the double broke: ${error.stack}` }))
    const { status = 200, headers = {}, body = '' } = answer
    response.writeHead(status, headers).end(typeof body === 'string' ? body : JSON.stringify(body))
  })
}

/** Hands a call on to a real server. */
export async function forward(address, { method, url, headers, raw, body }) {
  const own = (pairs) => Object.fromEntries(pairs.filter(([name]) => /^(x-|authorization$|content-type$)/.test(name)))
  const answer = await fetch(address + url.pathname + url.search, {
    method,
    headers: { ...own(Object.entries(headers)), 'accept-encoding': 'identity' },
    body: body ? JSON.stringify(body) : raw.length > 0 ? raw : undefined,
  })
  const text = await answer.text()
  const isJson = answer.ok && /^[[{]/.test(text)
  return { status: answer.status, headers: own([...answer.headers]), body: isJson ? JSON.parse(text) : text }
}

/** Takes fields out of an object, and gives those that it had. */
export function takeOut(object, fields) {
  const taken = Object.fromEntries(fields.filter((field) => object?.[field]).map((field) => [field, object[field]]))
  for (const field of fields) delete object?.[field]
  return taken
}

/** One page of a list, as GitHub and GitLab cut it. */
export function paged(items, { searchParams: query }) {
  const size = Math.min(Number(query.get('per_page') ?? 20), 100)
  return items.slice(size * (Number(query.get('page') ?? 1) - 1)).slice(0, size)
}
