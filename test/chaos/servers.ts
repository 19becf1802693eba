import { once } from 'node:events'
import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { Webhook } from 'standardwebhooks'

/** What a gateway says without asking the target. */
const INSTEAD = {
  busy: [503, 'busy'],
  refuse: [400, 'refused by chaos'],
  blank: [200, ''],
  'no content': [204],
  'wrong shape': [200, '{"status":"maintenance"}'],
  'foreign 404': [404, '<html>no such page</html>'],
}

/** What is said although the target has acted. */
const AFTERWARDS = {
  'leader lost': [500, 'leadership lost while committing log'],
  'gateway gave up': [524, 'a timeout occurred'],
}

const HANG_MS = 2000

async function listen(handle) {
  const server = createServer((request, response) => {
    buffer(request)
      .then((body) => handle(request, body, response))
      .catch(() => response.destroy())
  })
  server.keepAliveTimeout = 60_000
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const stop = () => {
    server.closeAllConnections()
    server.close()
  }
  return { address: `http://127.0.0.1:${server.address().port}`, stop }
}

/** Stands before a target. It lists the marks in the writes that the target took, and breaks what `trouble` says. */
export async function startFaultyProxy(upstream, writes, trouble) {
  const own = (pairs) => Object.fromEntries(pairs.filter(([name]) => name.startsWith('x-')))
  return listen(async ({ method, url, headers }, body, response) => {
    // An answer is passed on whole, so there can be no stream.
    if (url.startsWith('/v1/event/stream')) return response.writeHead(501).end()
    const fault = trouble(method)
    const say = ([status, text]) => response.writeHead(status).end(text)
    if (INSTEAD[fault]) return say(INSTEAD[fault])
    if (fault === 'hang') return sleep(HANG_MS).then(() => response.destroy())
    if (fault === 'drop call') return response.destroy()
    const init = { method, headers: own(Object.entries(headers)), body: body.length > 0 ? body : undefined }
    const answer = await fetch(upstream + url, init)
    const text = await answer.text()
    if (method === 'PUT' && answer.ok) writes.push(...marksIn(JSON.parse(String(body))))
    if (AFTERWARDS[fault]) return say(AFTERWARDS[fault])
    if (fault === 'drop answer') return response.destroy()
    return response.writeHead(answer.status, own([...answer.headers])).end(text)
  })
}

function marksIn(body) {
  const written = Array.isArray(body)
    ? body.map(({ KV }) => [KV.Key, atob(KV.Value ?? '')])
    : [[body.Name, body.Description]]
  return written.flatMap(([object, text]) => {
    const number = /^request (\d+)$/.exec(text)?.[1]
    return number === undefined ? [] : { object, number: Number(number) }
  })
}

/** Keeps every callback whose signature holds, by its request. */
export async function startCollector(secret) {
  const [webhook, received] = [new Webhook(secret), new Map()]
  const server = await listen(({ headers }, body, response) => {
    const { type, data } = webhook.verify(String(body), headers)
    // A check after a change that failed may also tell of drift.
    if (type.startsWith('request.'))
      received.set(data.id, [...(received.get(data.id) ?? []), { message: headers['webhook-id'], record: data }])
    response.writeHead(204).end()
  })
  return { ...server, received }
}
